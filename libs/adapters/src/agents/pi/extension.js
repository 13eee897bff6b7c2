// Written by `wakeline setup pi`, which replaces it, and removes it with `--undo`.
//
// It gives pi Wakeline's tools, tells Wakeline which session is open, takes that session's wakes, and
// shows its running jobs.

import { execFile } from "node:child_process"
import fs from "node:fs"
import net from "node:net"
import { setTimeout as sleep } from "node:timers/promises"

const WAKELINE = { command: "", server: [], hook: [] }
const TOOLS = "mcp__wakeline__"
const TAKEN = "!"
const STATUS_EVERY_MS = 3_000

/** Runs `wakeline hook`, and gives what it prints. pi must go on whatever becomes of that. */
function tell(name, { cwd, sessionManager }, ...flags) {
  const event = {
    hook_event_name: name,
    session_id: sessionManager.getSessionId(),
    transcript_path: sessionManager.getSessionFile(),
    timestamp: new Date(),
  }
  return new Promise((resolve) => {
    const args = [...WAKELINE.hook, ...flags, "--pid", `${process.pid}`]
    const hook = execFile(WAKELINE.command, args, { cwd, timeout: 10_000 }, (_, said) => resolve(said))
    hook.stdin.on("error", () => {}).end(JSON.stringify(event))
  })
    .then(JSON.parse)
    .catch(() => ({}))
}

export default function (pi) {
  let server, statusTimer

  /** Shows the session's running jobs in the footer, for as long as it has any. */
  async function showStatus(ctx) {
    const own = server
    const { systemMessage } = await tell("Status", ctx, "--status")
    if (server !== own) return
    ctx.ui.setStatus("wakeline", systemMessage)
    clearTimeout(statusTimer)
    if (systemMessage) statusTimer = setTimeout(showStatus, STATUS_EVERY_MS, ctx).unref()
  }

  function listen(address, ctx) {
    const session = ctx.sessionManager.getSessionId()
    const own = net.createServer({ allowHalfOpen: true }, async (socket) => {
      try {
        let text = ""
        socket.setEncoding("utf8").on("data", (chunk) => (text += chunk))
        await new Promise((resolve, reject) => socket.on("end", resolve).on("error", reject))
        const letter = JSON.parse(text)
        // A message that waits behind a turn is only in memory.
        while (server === own && !ctx.isIdle()) await sleep(100)
        if (server !== own || letter.session !== session) return
        socket.write(TAKEN)
        pi.sendMessage({ customType: "wakeline", content: letter.text, display: true }, { triggerTurn: true, deliverAs: "followUp" })
      } catch {
        // Wakeline also connects only to see that someone listens.
      } finally {
        socket.end()
      }
    })
    fs.rmSync(address, { force: true })
    server = own.on("error", () => {}).listen(address).unref()
  }

  const env = { WAKELINE_PI_PID: `${process.pid}` }
  pi.registerMcpServer("wakeline", { command: WAKELINE.command, args: WAKELINE.server, env, exposure: "direct" })

  pi.on("session_start", async (_, ctx) => {
    // With no user interface pi exits after its turn, and only a saved session can prove a wake.
    if (!ctx.hasUI || !ctx.sessionManager.getSessionFile()) return
    const { socket } = await tell("SessionStart", ctx)
    if (!socket) return
    listen(socket, ctx)
    showStatus(ctx)
  })

  pi.on("session_shutdown", async (_, ctx) => {
    if (!server) return
    server.close()
    clearTimeout(statusTimer)
    server = undefined
    await tell("SessionEnd", ctx)
  })

  pi.on("agent_settled", (_, ctx) => {
    if (!server) return
    tell("Notification", ctx)
    showStatus(ctx)
  })

  pi.on("before_agent_start", async ({ messageType }, ctx) => {
    if (messageType === "custom") return
    const { systemMessage, hookSpecificOutput } = await tell("UserPromptSubmit", ctx)
    if (!systemMessage) return
    ctx.ui.notify(systemMessage, "warning")
    return { message: { customType: "wakeline-note", content: hookSpecificOutput.additionalContext, display: false } }
  })

  pi.on("tool_call", ({ toolName, input }, ctx) => {
    if (!toolName.startsWith(TOOLS)) return
    if (toolName === `${TOOLS}start_job` && !pi.getActiveTools().includes("bash")) {
      return { block: true, reason: "This session has no shell, so it cannot start a job." }
    }
    const { shellPath, shellCommandPrefix } = pi.getSettings()
    input._pi = { session: ctx.sessionManager.getSessionId(), directory: ctx.cwd, shellPath, shellCommandPrefix }
  })
}
