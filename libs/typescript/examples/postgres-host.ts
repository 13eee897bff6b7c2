// A host that runs its own turns, on any number of replicas that share a Postgres.
//
//     npm install pg   # and the SDK, as its README says
//     DATABASE_URL=postgres://... WAKELINE_MODEL_URL=http://... node postgres-host.ts

import { setTimeout as sleep } from "node:timers/promises";

import pg from "pg";
import { Answer, Client, type Host, PostgresLedger } from "wakeline";

const TABLE = `
  SELECT pg_advisory_xact_lock(1);
  CREATE TABLE IF NOT EXISTS messages (
    marker text PRIMARY KEY, chat text, body text, term bigint DEFAULT 0, reply text)`;
const STORE = "INSERT INTO messages (marker, chat, body) VALUES ($1, $2, $3)";
const CLAIM = "UPDATE messages SET term = $2 WHERE marker = $1 AND term <= $2 AND reply IS NULL RETURNING body";
const REPLY = "UPDATE messages SET reply = $3 WHERE marker = $1 AND term = $2";

const { DATABASE_URL, WAKELINE_MODEL_URL } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });
// A connection that breaks fails its next query, which is soon enough.
pool.on("error", console.warn).on("connect", (connection) => connection.on("error", console.warn));

/** An error would end the turn for good, so this outlasts the database's outage. */
async function insist(statement: string, values: unknown[], signal: AbortSignal): Promise<{ body: string }[]> {
  for (;;) {
    const result = await pool.query(statement, values).catch(console.warn);
    if (result) return result.rows;
    await sleep(1_000, undefined, { signal });
  }
}

const chats: Host = {
  async start(wake) {
    const transaction = await pool.connect();
    try {
      await transaction.query("BEGIN");
      await PostgresLedger.record(transaction, wake);
      await transaction.query(STORE, [wake.delivery.marker, wake.delivery.conversationId, wake.text]);
      await transaction.query("COMMIT");
    } catch (error) {
      transaction.release(true); // Closing the connection rolls it back.
      throw error;
    }
    transaction.release();
    return Answer.accepted();
  },

  async follow({ marker }, turn, signal) {
    const [message] = await insist(CLAIM, [marker, turn.term], signal);
    if (!message) return; // It has its reply, or a later owner.
    await turn.confirm();
    const reply = await fetch(`${WAKELINE_MODEL_URL}?term=${turn.term}`, { method: "POST", body: message.body, signal });
    if (!reply.ok) throw new Error(`the model said ${reply.status}`);
    await insist(REPLY, [marker, turn.term, await reply.text()], signal);
  },
};

const stop = new AbortController();
process.once("SIGTERM", () => stop.abort());

await pool.query(TABLE);
const client = await Client.fromEnv();
await client.attach("chats", chats, { ledger: new PostgresLedger(pool), runsTurns: true, signal: stop.signal });
await pool.end();
