// A Vercel AI SDK agent that starts the tests or a reviewer, ends its turn, and is woken with the result.
//
//     npm install ai @ai-sdk/openai-compatible pg zod   # and the SDK, as its README says
//     DATABASE_URL=postgres://... node vercel-ai-agent.ts CHAT "Run the tests."
//
// Run any number of replicas, with no arguments, and stop any of them: the chat is resumed, once. A
// reviewer that stalls is aborted by the watchdog, and the chat is woken with that.

import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, isStepCount, type ModelMessage, streamText, tool } from "ai";
import pg from "pg";
import {
  type Admission,
  Answer,
  Client,
  type Host,
  Outcome,
  PostgresLedger,
  type Queryable,
  REPORTED_CATEGORIES,
  Runtime,
  type Slot,
  TimedOut,
  type TurnReporter,
  type Wake,
} from "wakeline";
import { z } from "zod";

const { OPENAI_BASE_URL: baseURL = "https://api.openai.com/v1", MODEL = "gpt-5" } = process.env;
const model = createOpenAICompatible({ name: "openai", baseURL, apiKey: process.env.OPENAI_API_KEY })(MODEL);
const client = await Client.fromEnv();
// Its sessions are under a name of their own, or a chat's wakes would wait for a replica that died with it.
const runtime = new Runtime(`${hostname()}-${process.pid}`, "vercel-ai-work");
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
pool.on("error", console.warn).on("connect", (connection) => connection.on("error", console.warn));
await pool.query(`
  SELECT pg_advisory_xact_lock(1);
  CREATE TABLE IF NOT EXISTS chats (chat text, place integer, messages json, marker text, PRIMARY KEY (chat, place))`);

/** A chat's inputs are at its even places, and the replies to them at the odd ones. */
async function history(chat: string): Promise<ModelMessage[][]> {
  const { rows } = await pool.query("SELECT messages FROM chats WHERE chat = $1 ORDER BY place", [chat]);
  return rows.map((row) => row.messages);
}

/** The key lets only one writer have a place, so a replica that froze cannot add a second reply. */
async function put(database: Queryable, chat: string, place: number, messages: ModelMessage[], marker = ""): Promise<void> {
  await database.query("INSERT INTO chats VALUES ($1, $2, $3, $4)", [chat, place, JSON.stringify(messages), marker]);
}

/** Adds a message for a turn to answer, unless the chat is in a turn on any replica. */
async function store(chat: string, content: string, wake?: Wake): Promise<boolean> {
  const place = (await history(chat)).length;
  if (place % 2) return false;
  const transaction = await pool.connect();
  try {
    await transaction.query("BEGIN");
    if (wake) await PostgresLedger.record(transaction, wake);
    await put(transaction, chat, place, [{ role: "user", content }], wake?.delivery.marker);
    await transaction.query("COMMIT");
  } catch (error) {
    transaction.release(true); // Closing the connection rolls it back.
    throw error;
  }
  transaction.release();
  return true;
}

const work = new Map<Promise<unknown>, string>();

/** A chat is loaded here only while it has work. */
function during<T>(chat: string, running: Promise<T>): Promise<T> {
  work.set(running, chat);
  return running.finally(() => {
    work.delete(running);
    if (![...work.values()].includes(chat)) runtime.release(chat);
  });
}

async function review(jobId: string, slot: Slot, prompt: string): Promise<void> {
  try {
    const stdout = await slot.run(async (abortSignal, progress) => {
      const reviewer = streamText({ model, prompt, abortSignal, onChunk: () => progress.tick() });
      return await reviewer.text;
    });
    await client.reportEnded(jobId, Outcome.exited(0), { stdout });
  } catch (error) {
    // Wakeline fails the job of an agent that has timed out.
    if (!(error instanceof TimedOut)) await client.reportEnded(jobId, Outcome.exited(1), { stderr: String(error) });
  }
}

async function reply(chat: string, turn: Admission, woken?: TurnReporter, abortSignal?: AbortSignal): Promise<void> {
  const places = await history(chat);
  // A turn that a crash cut short is run again, and a key then finds its first job.
  const [key, wake] = [`${chat}-${places.length}`, `vercel-ai:${chat}`];
  const tools = {
    start_tests: tool({
      description: "Starts the tests. End your turn: a message will bring their result.",
      inputSchema: z.object({}),
      execute: () => client.runJob(["./run-tests"], { key, wake }),
    }),
    start_review: tool({
      description: "Starts a reviewer. End your turn: a message will bring what it says.",
      inputSchema: z.object({ prompt: z.string() }),
      async execute({ prompt }) {
        const { job, created } = await client.createJob(`review-${key}`, { wake, label: "review" });
        if (created) during(chat, review(job.jobId, turn.watchAgent(job.jobId), prompt)).catch(console.warn);
        return { jobId: job.jobId };
      },
    }),
  };
  const prepareStep = async (): Promise<undefined> => void (await woken?.confirm());
  const request = { model, messages: places.flat(), tools, abortSignal, prepareStep, stopWhen: isStepCount(10) };
  const { text, responseMessages } = await generateText(request).catch(async (error: unknown) => {
    // A turn that was left open would keep every later wake out.
    await woken?.confirm();
    const text = `The turn failed: ${String(error)}`;
    woken?.("errored", text);
    return { text, responseMessages: [{ role: "assistant", content: text } as const] };
  });
  await put(pool, chat, places.length, responseMessages);
  console.log(`${chat}: ${text}`);
}

async function runTurn(chat: string, woken?: TurnReporter, signal?: AbortSignal): Promise<void> {
  const turn = await runtime.admitFollowUp(chat);
  await during(chat, reply(chat, turn, woken, signal).finally(() => turn.finish()));
}

/** The marker of the input that has no reply yet, if there is one. A user's is empty. */
async function openInput(chat: string): Promise<string | undefined> {
  const { rows } = await pool.query("SELECT place, marker FROM chats WHERE chat = $1 ORDER BY place DESC LIMIT 1", [chat]);
  return rows[0]?.place % 2 === 0 ? rows[0].marker : undefined;
}

/** Wakeline gives only woken turns an owner. A user's has this lock, which ends with its process. */
async function runUsersTurn(chat: string): Promise<void> {
  const lock = new pg.Client(pool.options).on("error", console.warn);
  try {
    await lock.connect();
    await lock.query("SELECT pg_advisory_lock(2, hashtext($1))", [chat]);
    if ((await openInput(chat)) === "") await runTurn(chat);
  } finally {
    await lock.end();
  }
}

const chats: Host = {
  async start(wake) {
    const isStored = await store(wake.delivery.conversationId, wake.text, wake);
    return isStored ? Answer.accepted() : Answer.notNow("the chat is in a turn");
  },
  async follow({ conversationId, marker }, turn, signal) {
    for (;;) {
      try {
        return (await openInput(conversationId)) === marker ? await runTurn(conversationId, turn, signal) : undefined;
      } catch (error) {
        // To pass on the database's error would end the turn for good.
        console.warn(error);
        await sleep(1_000, undefined, { signal });
      }
    }
  },
  async ready(chat, signal) {
    for (let waiting; (waiting = await openInput(chat)) !== undefined; await sleep(500, undefined, { signal })) {
      if (waiting === "") await runUsersTurn(chat); // Its replica may have died.
    }
  },
};

const [stop, goodbye] = [new AbortController(), new AbortController()];
process.once("SIGTERM", () => stop.abort());
const sessions = { holds: () => [], close() {} };
const reports = client.connect(runtime, sessions, { seeing: REPORTED_CATEGORIES, signal: goodbye.signal });
const host = client.attach("vercel-ai", chats, { ledger: new PostgresLedger(pool), runsTurns: true, signal: stop.signal });

const [chat, prompt] = process.argv.slice(2);
if (chat && prompt) {
  if (!(await store(chat, prompt))) console.log("The chat is in a turn. Send the message again after that.");
  await runUsersTurn(chat);
}
await host;
// A reviewer that is still at work after this is lost, and its chat is woken with that.
await Promise.race([Promise.allSettled(work.keys()), sleep(5_000)]);
goodbye.abort();
await reports;
process.exit();
