// A scripted ACP agent. Files in its folder hold its sessions and steer it:
//   heard.log     every line that it was sent
//   ID.history    a session's messages, as lines of JSON
//   broken        while it exists, a new process exits at once
//   manner        how it takes a wake: hold, store-only, lose, fail, quote, build, delegate, or behind
//                 a turn of its own. By default it answers
//   versions      the versions of the protocol that it speaks
//   stiff         while it exists, it has no plan mode
// A prompt of "hold" lasts as long as the file `hold` does, and so does a wake in that manner. So does
// "stubborn", which starts a child and ignores a cancel, and "work", which sends updates. "ask" waits
// for an answer that no editor gives by itself.

import { spawn } from "node:child_process"
import fs from "node:fs"
import readline from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"

const sessions = new Map()
const awaited = new Map()
let requests = 0
let provider = "usual"

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }))
const read = (file) => (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "")
const failure = (code, message) => ({ code, message })

function ask(method, params) {
  send({ id: requests, method, params })
  return new Promise((resolve) => awaited.set(requests++, resolve))
}

function show(sessionId, { kind, text }) {
  update(sessionId, { sessionUpdate: kind, content: { type: "text", text } })
}

function update(sessionId, update) {
  send({ method: "session/update", params: { sessionId, update } })
}

function inForce(sessionId) {
  const { mode, network } = sessions.get(sessionId)
  return { modes: { currentModeId: mode }, configOptions: [{ id: "network", type: "boolean", currentValue: network }] }
}

function store(sessionId, kind, text) {
  const { mode, network } = sessions.get(sessionId)
  const message = { kind, text, mode, network, provider, pid: process.pid }
  fs.appendFileSync(`${sessionId}.history`, `${JSON.stringify(message)}\n`)
  return message
}

function loaded(sessionId) {
  if (!sessions.has(sessionId)) throw failure(-32602, "that session is not loaded")
  return sessions.get(sessionId)
}

async function turn(sessionId, session, text) {
  const manner = text.startsWith("[Wakeline]") ? read("manner") : text
  if (manner === "lose") return "end_turn"
  if (manner === "quote") {
    store(sessionId, "agent_message_chunk", text)
    return "end_turn"
  }
  if (manner === "behind") {
    show(sessionId, { kind: "agent_message_chunk", text: "My own turn." })
    while (fs.existsSync("hold") && !session.isCancelled) await sleep(10)
    if (session.isCancelled) return "cancelled"
  }
  store(sessionId, "user_message_chunk", text)
  if (manner === "fail") throw failure(-32603, "the model is out of order")
  if (manner === "exit") process.exit(7)
  if (manner === "terminal") await ask("terminal/create", { sessionId, command: "make" })
  if (manner === "release") await ask("terminal/release", { sessionId, terminalId: "t1" })
  if (manner !== "store-only") show(sessionId, store(sessionId, "agent_message_chunk", "Understood."))
  if (manner === "ask") await ask("session/request_permission", { sessionId, toolCall: { toolCallId: "c1" } })
  if (manner === "stubborn") {
    fs.writeFileSync("child.pid", `${spawn("/bin/sleep", ["600"], { stdio: "ignore" }).pid}`)
    update(sessionId, { sessionUpdate: "tool_call", toolCallId: "c1", title: "fetch", kind: "execute" })
  }
  if (manner === "build") {
    update(sessionId, { sessionUpdate: "tool_call", toolCallId: "c1", title: "make", kind: "execute" })
    // Each step outlives a look at the processes, however busy the machine is.
    spawn("/bin/sh", ["-c", "while [ -e hold ]; do sleep 5 & sleep 0.5; done"], { stdio: "ignore" })
  }
  if (manner === "delegate") update(sessionId, { sessionUpdate: "subagent_update", sessionId: "child" })
  while (["hold", "store-only", "stubborn", "work", "build", "delegate"].includes(manner) && fs.existsSync("hold")) {
    if (session.isCancelled && manner !== "stubborn") return "cancelled"
    const thinker = { work: sessionId, delegate: "child" }[manner]
    if (thinker) show(thinker, { kind: "agent_thought_chunk", text: "." })
    await sleep(thinker ? 100 : 10)
  }
  return "end_turn"
}

const methods = {
  initialize({ protocolVersion: asked }) {
    const protocolVersion = (read("versions") || "1").split(" ").map(Number).findLast((it) => it <= asked)
    if (!protocolVersion) throw failure(-32022, "Unsupported protocol version")
    const agentCapabilities = { loadSession: true, sessionCapabilities: { close: {} } }
    return { protocolVersion, agentCapabilities }
  },
  authenticate() {
    return {}
  },
  "providers/set"({ baseUrl }) {
    provider = baseUrl
    return {}
  },
  "session/new"({ configOptions = [] }) {
    const sessionId = crypto.randomUUID()
    const chosen = Object.fromEntries(configOptions.map(({ configId, value }) => [configId, value]))
    sessions.set(sessionId, { mode: "build", network: true, ...chosen })
    return { sessionId, ...inForce(sessionId) }
  },
  "session/load"({ sessionId }) {
    if (!read(`${sessionId}.history`)) throw failure(-32603, `Session ${sessionId} was not found`)
    sessions.set(sessionId, sessions.get(sessionId) ?? { mode: "build", network: true })
    for (const line of read(`${sessionId}.history`).trim().split("\n")) show(sessionId, JSON.parse(line))
    return inForce(sessionId)
  },
  "session/close"({ sessionId }) {
    sessions.delete(sessionId)
    return {}
  },
  "session/delete"({ sessionId }) {
    fs.rmSync(`${sessionId}.history`)
    return {}
  },
  "session/set_mode"({ sessionId, modeId }) {
    if (modeId === "typo" || (modeId === "plan" && fs.existsSync("stiff"))) throw failure(-32602, "there is no such mode")
    loaded(sessionId).mode = modeId
    return {}
  },
  "session/set_config_option"({ sessionId, configId, value }) {
    loaded(sessionId)[configId] = value
    return { configOptions: inForce(sessionId).configOptions }
  },
  "session/cancel"({ sessionId }) {
    loaded(sessionId).isCancelled = true
  },
  async "session/prompt"({ sessionId, prompt }, id) {
    const session = loaded(sessionId)
    if (prompt[0].text === "garble") {
      const reply = `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":{"stopReason":"end_turn","_meta":"\xff"}}\n`
      process.stdout.write(Buffer.from(reply, "latin1"))
      await new Promise(() => {})
    }
    if (session.isInTurn) fs.writeFileSync("interrupted", "")
    Object.assign(session, { isInTurn: true, isCancelled: false })
    try {
      return { stopReason: await turn(sessionId, session, prompt[0].text) }
    } finally {
      session.isInTurn = false
    }
  },
  "_test/say"({ line }) {
    console.log(line)
  },
}

async function handle({ id, method, params, result }) {
  if (!method) return awaited.get(id)?.(result)
  try {
    if (!methods[method]) throw failure(-32601, "Method not found")
    const result = await methods[method](params, id)
    if (id !== undefined) send({ id, result })
  } catch ({ code, message }) {
    if (id !== undefined) send({ id, error: { code, message } })
  }
}

if (fs.existsSync("broken")) process.exit(1)
fs.writeFileSync("agent.pid", `${process.pid}`)
for await (const line of readline.createInterface({ input: process.stdin })) {
  fs.appendFileSync("heard.log", `${line}\n`)
  if (line.startsWith("{")) handle(JSON.parse(line))
}
process.exit(0)
