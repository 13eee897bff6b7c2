// Written by `wakeline setup opencode`, which replaces it, and removes it with `--undo`.
//
// It tells Wakeline's tools which session is calling, and lets Wakeline ask this process about a
// session and add a message to it. Wakeline makes the decisions. This is for opencode 1; the
// plugin for OpenCode 2 is in the folder `wakeline-2`, and uses what is exported here.

import { execFile } from "node:child_process"
import fs from "node:fs"
import net from "node:net"
import os from "node:os"
import path from "node:path"

const PROTOCOL = 1
const LONGEST_ADDRESS = 100
const data = process.env.XDG_DATA_HOME || path.join(os.homedir(), ".local/share")
// Wakeline knows by this folder's name that it is run as a shell.
const standIns = path.join(data, "opencode/wakeline-shells")
const SHELLS = ["bash", "zsh", "sh", "dash", "ksh"]
const USUAL_LIMIT_MS = 120_000
// A model that gives a command less than this means it to be cut short.
const SHORTEST_LIMIT_MS = 10_000
const STATUS_EVERY_MS = 3_000
const sockets = path.join(data, "opencode/wakeline")

// One copy of this module serves every project that the process has open.
const started = Date.now()
const seen = new Map()
const shellCalls = new Map()
let firstClient

/** Answers one line of JSON per connection, on a socket that only this user can reach. */
export function listen(answer) {
  fs.mkdirSync(sockets, { recursive: true })
  fs.chmodSync(sockets, 0o700)
  removeSocketsOfTheDead()
  const server = net.createServer((socket) => {
    let line = ""
    socket.setEncoding("utf8").on("error", () => {})
    socket.on("data", async (chunk) => {
      if (!(line += chunk).endsWith("\n")) return
      const reply = await Promise.try(() => answer(JSON.parse(line))).catch((error) => ({ error: String(error) }))
      socket.end(JSON.stringify({ protocol: PROTOCOL, pid: process.pid, ...reply }) + "\n")
    })
  })
  const name = `${process.pid}-${crypto.randomUUID().slice(0, 8)}`
  let address = path.join(sockets, name)
  if (Buffer.byteLength(address) > LONGEST_ADDRESS) {
    const shortcut = fs.mkdtempSync("/tmp/wakeline-")
    fs.symlinkSync(sockets, path.join(shortcut, "to"))
    address = path.join(shortcut, "to", name)
    for (const event of ["listening", "error"]) server.once(event, () => fs.rm(shortcut, { recursive: true }, () => {}))
  }
  server.on("error", () => {})
  return server.listen(address).unref()
}

/** opencode 1 and 2 keep separate copies of a session. This tells the other that its copy is behind. */
export function overtake(session, generation) {
  const line = JSON.stringify({ ask: "presence", session, overtakenBy: generation }) + "\n"
  const call = (name) => net.connect(path.join(sockets, name)).on("error", () => {})
  // The user's prompt must go on even if this fails.
  Promise.try(() => fs.readdirSync(sockets).forEach((name) => call(name).resume().unref().write(line))).catch(() => {})
}

function homeOf({ command, environment }) {
  const home = command.includes("--home") ? command[command.indexOf("--home") + 1] : environment?.WAKELINE_HOME
  return home ? ["--home", home] : []
}

/** Runs `wakeline hook` as the MCP server's command is run, and gives what it prints. */
export function tell(server, cwd, event, ...flags) {
  return new Promise((resolve) => {
    const options = { cwd, env: { ...process.env, ...server.environment }, timeout: 10_000 }
    const args = ["hook", "opencode", ...flags, ...homeOf(server)]
    const hook = execFile(server.command[0], args, options, (_, said) => resolve(said))
    hook.stdin.on("error", () => {}).end(JSON.stringify(event))
  })
    .then(JSON.parse)
    .catch(() => ({}))
}

/** A link to Wakeline that runs as `shell` does, and can make a job of a command. Or else `shell`. */
export function standIn(server, shell) {
  try {
    if (server.enabled === false || !SHELLS.includes(path.basename(shell)) || shell.startsWith(standIns)) return shell
    const [link, binary] = [path.join(standIns, globalThis.Bun.which(shell)), globalThis.Bun.which(server.command[0])]
    const draft = `${link}.${process.pid}`
    if (fs.existsSync(link) && fs.readlinkSync(link) === binary) return link
    fs.mkdirSync(path.dirname(link), { recursive: true })
    fs.symlinkSync(binary, draft)
    fs.renameSync(draft, link)
    return link
  } catch {
    return shell
  }
}

/** The variables that have a stand-in make a job of this call's command, if it overruns. */
export function forTheStandIn(server, call, limit, label) {
  if (!server || !(limit >= SHORTEST_LIMIT_MS && limit < 2 ** 31)) return {}
  const options = ["--agent=opencode", `--call=${call}`, `--limit=${Math.round(limit)}ms`, ...homeOf(server)]
  return { WAKELINE_SHELL_CALL: JSON.stringify(options), WAKELINE_SHELL_LABEL: `${label ?? ""}`.replaceAll("\0", "").slice(0, 1000) }
}

/** Keeps a line about the jobs of the session on the screen. Gives how to draw it, and how to refresh it. */
export async function statusLine(serverOf, sessionOf, signal) {
  const [{ createSignal }, { createElement, insert }] = await Promise.all([import("solid-js"), import("@opentui/solid")])
  const [line, setLine] = createSignal("")
  let shown
  async function refresh() {
    const session_id = (shown = sessionOf())
    const said = session_id ? await tell(await serverOf(), undefined, { session_id }, "--status") : {}
    if (session_id === shown) setLine(said.systemMessage ?? "")
  }
  const timer = setInterval(() => (line() || sessionOf() !== shown) && refresh().catch(() => {}), STATUS_EVERY_MS)
  signal.addEventListener("abort", () => clearInterval(timer))
  function draw() {
    const box = createElement("box")
    insert(box, () => {
      if (!line()) return null
      const text = createElement("text")
      insert(text, line)
      return text
    })
    return box
  }
  return { draw, refresh: () => void refresh().catch(() => {}) }
}

/** The rules for a shell, out of all of an agent's. */
export function forTheShell(rules, folders) {
  // Outside a repository, opencode's worktree is the root.
  const project = folders.filter((folder) => folder && folder !== "/")
  return { project, permission: rules.filter((rule) => /^(bash|external_directory)$|\*/.test(rule.permission)) }
}

function removeSocketsOfTheDead() {
  for (const name of fs.readdirSync(sockets)) {
    try {
      process.kill(parseInt(name), 0)
    } catch (error) {
      // A process in a container that shares this home is not dead, and still takes the call.
      const file = path.join(sockets, name)
      if (error.code !== "ESRCH") continue
      const call = net.connect(file, () => call.destroy())
      call.on("error", () => fs.rm(file, () => {})).unref()
    }
  }
}

async function answer({ ask, session: id, ...request }) {
  if (request.overtakenBy === 2 && !seen.get(id)?.busy) seen.delete(id)
  const { client = firstClient, ...activity } = seen.get(id) ?? {}
  const relay = async (call, keep = (body) => body) => {
    const { response, data } = await call
    return { status: response.status, body: response.ok ? keep(data) : undefined }
  }
  switch (ask) {
    case "presence":
      return { started, ...activity }
    case "awaited":
      return { awaited: shellCalls.has(request.call) }
    case "session":
      return relay(client.session.get({ path: { id } }))
    case "agents":
      return relay(client.app.agents(), (agents) => agents.map((agent) => agent.name))
    case "latest":
      return relay(client.session.messages({ path: { id }, query: { limit: request.limit } }), (all) => all.map((it) => it.info))
    case "message":
      return relay(client.session.message({ path: { id, messageID: request.message } }), ({ info, parts }) => ({
        info,
        texts: parts.filter((part) => part.type === "text").map((part) => part.text),
      }))
    case "prompt":
      // Only here can it be known that nothing has happened since Wakeline looked.
      if (activity.busy || (activity.at ?? null) !== request.at) return { status: 409 }
      return relay(client.session.promptAsync({ path: { id }, body: request.body }), () => undefined)
  }
}

async function server({ client, directory, worktree }) {
  const starting = new Map()
  let shellProgram, wakeline, standsIn
  const note = (id, busy = seen.get(id)?.busy) => seen.set(id, { client, at: Date.now(), busy })
  const must = async (call) => (await call({ throwOnError: true })).data
  const session = (id) => must((options) => client.session.get({ ...options, path: { id } }))

  // A sub-agent is gone when its task returns, so its jobs belong to the session that started it.
  async function root(id) {
    const { parentID } = await session(id)
    return parentID ? root(parentID) : id
  }

  async function shellRules(id) {
    const latest = await must((options) => client.session.messages({ ...options, path: { id }, query: { limit: 32 } }))
    const { agent } = latest.findLast((message) => message.info.role === "assistant").info
    const { permission } = (await must((options) => client.app.agents(options))).find((it) => it.name === agent)
    const rules = [...permission, ...((await session(id)).permission ?? [])]
    return forTheShell(rules, [directory, worktree])
  }

  if (!firstClient) listen(answer)
  firstClient ??= client
  return {
    async config(config) {
      const { mcp, shell } = config
      shellProgram = shell?.startsWith(standIns) ? shell.slice(standIns.length) : shell && (globalThis.Bun.which(shell) ?? undefined)
      const usual = shell || process.env.SHELL || (process.platform === "darwin" ? "/bin/zsh" : "bash")
      const link = standIn(mcp?.wakeline, usual)
      if (link !== usual) [config.shell, standsIn] = [link, true]
      // Without this the MCP server takes `_opencode` for the model's own words.
      if (mcp?.wakeline) mcp.wakeline.environment = { ...mcp.wakeline.environment, WAKELINE_OPENCODE_PID: `${process.pid}` }
      wakeline = mcp?.wakeline
      tell(wakeline, directory, { hook_event_name: "SessionStart" })
    },
    async "shell.env"({ sessionID, callID }, { env }) {
      env.OPENCODE_SESSION_ID = sessionID ? await root(sessionID) : ""
      const said = { shell: env.OPENCODE_SESSION_ID, isSubAgent: env.OPENCODE_SESSION_ID !== sessionID }
      // The user's command must run even if this fails. `wakeline run` then asks opencode itself.
      const rules = sessionID ? await shellRules(sessionID).catch(() => {}) : undefined
      env.WAKELINE_OPENCODE_RULES = JSON.stringify([{ ...rules, ...said }])
      const call = `${sessionID} ${callID}`
      if (!standsIn || said.isSubAgent || !shellCalls.has(call)) return
      const { timeout, description } = shellCalls.get(call)
      const usual = Number(process.env.OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS) || USUAL_LIMIT_MS
      Object.assign(env, forTheStandIn(wakeline, call, timeout ?? usual, description))
    },
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      if (tool === "bash" && args) shellCalls.set(`${sessionID} ${callID}`, args)
      if (!tool.startsWith("wakeline_") || !args) return
      const main = await root(sessionID)
      args._opencode = { session: main, isSubAgent: main !== sessionID, directory, shellProgram }
      if (tool !== "wakeline_start_job") return
      args._opencode.rules = await shellRules(sessionID)
      starting.set(`${sessionID} ${callID}`, args._opencode)
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      note(sessionID)
      overtake(sessionID, 1)
      if (!parts[0]?.id || parts[0].text?.startsWith("[Wakeline]")) return
      const missed = await tell(wakeline, directory, { hook_event_name: "UserPromptSubmit", session_id: sessionID })
      if (!missed.systemMessage) return
      const text = missed.hookSpecificOutput.additionalContext
      parts.push({ id: `${parts.at(-1).id}w`, sessionID, messageID: message.id, type: "text", synthetic: true, text })
      client.tui.showToast({ body: { message: missed.systemMessage, variant: "warning", duration: 30_000 } }).catch(() => {})
    },
    async event({ event: { type, properties } }) {
      if (type === "session.status") note(properties.sessionID, properties.status.type !== "idle")
      for (const calls of type === "session.idle" ? [starting, shellCalls] : []) {
        for (const key of calls.keys()) if (key.startsWith(properties.sessionID)) calls.delete(key)
      }
      // The call goes on only if the user agrees, and with these same arguments.
      const asked = type === "permission.asked" && starting.get(`${properties.sessionID} ${properties.tool?.callID}`)
      if (asked) asked.wasAsked = true
    },
    async dispose() {
      for (const activity of seen.values()) if (activity.client === client) activity.busy = false
    },
  }
}

// OpenCode 2 reads this file too, and reports a plugin with no `setup` as broken.
export default { id: "wakeline", server, setup() {} }
