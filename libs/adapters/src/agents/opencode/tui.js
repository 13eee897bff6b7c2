// Written by `wakeline setup opencode`, which replaces it, and removes it with `--undo`.
//
// It tells Wakeline which session is on the screen, which only the terminal UI knows, and shows that
// session's running jobs.

import { listen, statusLine } from "./plugins/wakeline.js"

async function tui({ route, lifecycle, state, slots, event }) {
  const server = listen(({ session }) => ({ showing: route.current.params?.sessionID === session }))
  lifecycle.onDispose(() => void server.close())
  // Wakes must come even if this opencode draws in another way.
  statusLine(() => state.config.mcp.wakeline, () => route.current.params?.sessionID, lifecycle.signal)
    .then(({ draw, refresh }) => {
      slots.register({ slots: { app_bottom: draw } })
      lifecycle.onDispose(event.on("session.idle", refresh))
    })
    .catch(() => {})
}

export default { id: "wakeline-tui", tui, setup() {} }
