// Written by `wakeline setup opencode`, which replaces it, and removes it with `--undo`.
//
// This is for OpenCode 2. It tells Wakeline's tools which session is calling, and lets Wakeline ask
// this process about a session and add a message to it. Wakeline makes the decisions.

import { forTheShell, forTheStandIn, listen, overtake, standIn, tell } from "../wakeline.js"

/** Answers what both the server and the terminal UI can. `sessions` is OpenCode's API for them. */
export async function answer(sessions, { ask, session: sessionID, message, text, description }) {
  try {
    if (ask === "session") return { status: 200, body: await sessions.get({ sessionID }) }
    if (ask === "send") await sessions.synthetic({ sessionID, id: message, text, description })
    if (ask !== "since") return { status: 200 }
    const all = await sessions.context({ sessionID })
    const place = all.findIndex((it) => it.id === message)
    if (place < 0) return { status: 404 }
    return { status: 200, body: all.slice(place + 1).map(({ type, outcome, error }) => ({ type, outcome, error: error?.message })) }
  } catch (error) {
    if (/NotFound/.test(`${error._tag} ${error.name}`)) return { status: 404 }
    throw error
  }
}

async function setup(ctx) {
  const { directory, project, workspaceID } = ctx.location
  // A private server lasts as long as the OpenCode that started it.
  const OPENCODE_PID = `${process.argv.includes("--stdio") ? process.ppid : process.pid}`
  const started = Date.now()
  const seen = new Map()
  const starting = new Map()
  const shells = new Map()
  let wakeline

  // A sub-agent is gone when its task returns, so its jobs belong to the session that started it.
  async function root(sessionID) {
    const { parentID } = await ctx.session.get({ sessionID })
    return parentID ? root(parentID) : sessionID
  }

  async function shellRules({ sessionID, agent }) {
    const { permissions = [] } = await ctx.session.get({ sessionID })
    const all = [...(await ctx.agent.get({ agentID: agent })).data.permissions, ...permissions]
    const rules = all.map((it) => ({ permission: it.action === "shell" ? "bash" : it.action, pattern: it.resource, action: it.effect }))
    return forTheShell(rules, [directory, project?.directory])
  }

  await ctx.mcp.transform((servers) =>
    servers.update("wakeline", (server) => {
      // In code mode the model is shown only some of the tools.
      server.codemode = false
      // Without this the MCP server takes `_opencode` for the model's own words.
      server.environment = { ...server.environment, OPENCODE_PID, WAKELINE_OPENCODE_PID: OPENCODE_PID }
      if (!wakeline) tell(server, directory, { hook_event_name: "SessionStart" })
      wakeline = { command: [...server.command], environment: { ...server.environment } }
    }),
  )

  await ctx.tool.hook("execute.before", async (call) => {
    if (call.tool !== "shell" && !call.tool.startsWith("wakeline_")) return
    const main = await root(call.sessionID)
    const isSubAgent = main !== call.sessionID
    if (call.tool === "shell") {
      // The user's command must run even if this fails. `wakeline run` then refuses.
      const rules = await shellRules(call).catch(() => {})
      const said = { ...rules, shell: call.sessionID, main, isSubAgent }
      return void shells.set(`${call.sessionID} ${call.id}`, { input: call.input, said })
    }
    const said = { session: main, isSubAgent, directory, hasOwnVariables: true }
    call.input._opencode = said
    if (call.tool !== "wakeline_start_job") return
    said.rules = await shellRules(call)
    starting.set(`${call.sessionID} ${call.id}`, said)
  })

  await ctx.tool.hook("execute.after", ({ sessionID, id }) => {
    for (const calls of [starting, shells]) calls.delete(`${sessionID} ${id}`)
  })

  await ctx.shell.hook("create.before", (shell) => {
    const { command, env, timeout } = shell
    // Several sessions may be starting the same command. Each shell finds its own by its session's id.
    const calls = [...shells].filter(([, it]) => it.input.command === command)
    const all = calls.map(([, it]) => it.said)
    if (all.length === 1) seen.set(all[0].main, { ...seen.get(all[0].main), variables: { ...env } })
    Object.assign(env, { OPENCODE_PID, WAKELINE_OPENCODE_RULES: JSON.stringify(all) })

    // OpenCode wakes for a background command itself, and a workspace's commands run on another machine.
    if (all.length !== 1 || all[0].isSubAgent || workspaceID) return
    const [[call, { input }]] = calls
    const variables = input.background ? {} : forTheStandIn(wakeline, call, timeout, input.description)
    const link = Object.keys(variables).length ? standIn(wakeline, shell.shell) : shell.shell
    if (link === shell.shell) return
    shell.shell = link
    Object.assign(env, variables)
  })

  await ctx.session.hook("prompt", async ({ sessionID }) => {
    overtake(sessionID, 2)
    const missed = await tell(wakeline, directory, { hook_event_name: "UserPromptSubmit", session_id: sessionID })
    const note = { sessionID, text: missed.hookSpecificOutput?.additionalContext, description: missed.systemMessage }
    if (note.text) await ctx.session.synthetic({ ...note, resume: false }).catch(() => {})
  })

  async function watch() {
    for await (const { type, data } of ctx.event.subscribe()) {
      const busy = type === "session.execution.started"
      if (type.startsWith("session.execution.")) seen.set(data.sessionID, { ...seen.get(data.sessionID), at: Date.now(), busy })
      // The call goes on only if the user agrees, and with these same arguments.
      const asked = type === "permission.asked" && starting.get(`${data.sessionID} ${data.source?.id}`)
      if (asked) asked.wasAsked = true
    }
  }
  watch().catch(() => {})

  const server = listen((request) => {
    if (request.overtakenBy === 1 && !seen.get(request.session)?.busy) seen.delete(request.session)
    const { at, busy, variables } = seen.get(request.session) ?? {}
    if (request.ask === "presence") return { generation: 2, started, at, busy }
    if (request.ask === "awaited") return { awaited: shells.has(request.call) }
    if (request.ask === "variables") return { status: 200, body: variables }
    return answer(ctx.session, request)
  })
  return () => void server.close()
}

export default { id: "wakeline-2", setup }
