// Written by `wakeline setup opencode`, which replaces it, and removes it with `--undo`.
//
// This is for OpenCode 2's terminal UI. Only that knows which session is on the screen, and which
// server has it. It also shows that session's running jobs.

import { listen, statusLine } from "../wakeline.js"
import { answer } from "./index.js"

function setup({ client, ui, data }) {
  const started = Date.now()
  const server = listen((request) => {
    if (request.ask === "presence") return { generation: 2, started, showing: ui.router.current().sessionID === request.session }
    // A session's shell has the variables of its terminal, and not those of the shared server.
    if (request.ask === "variables") return { status: 200, body: { ...process.env } }
    return answer(client.session, request)
  })
  const closing = new AbortController()
  const serverOf = async () => (await client.config.get()).map((it) => it.info?.mcp?.servers?.wakeline).findLast((it) => it?.command)
  // Wakes must come even if this OpenCode draws in another way.
  statusLine(serverOf, () => ui.router.current().sessionID, closing.signal)
    .then(({ draw, refresh }) => {
      ui.slot({ append: "session.composer.top", render: draw })
      for (const end of ["succeeded", "failed", "interrupted"]) data.on(`session.execution.${end}`, refresh)
    })
    .catch(() => {})
  return () => {
    closing.abort()
    server.close()
  }
}

export default { id: "wakeline-2-tui", setup }
