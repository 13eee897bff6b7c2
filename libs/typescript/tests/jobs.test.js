import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";

import { Client, Outcome } from "wakeline";

import { scene } from "./scene.js";

async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

test("a job is created once, reported, and read back whole", async (t) => {
  const { client, name } = await scene(t);
  const spec = { conversation: { host: name, conversationId: "a:b" }, onlyOnFailure: true };
  const first = await client.createJob(name, { wake: [spec, `${name}:other`], command: "make" });
  const again = await client.createJob(name, { command: "make" });
  const { jobId, createTime } = first.job;
  assert.deepEqual([first.created, again.created, again.job.jobId], [true, false, jobId]);
  assert.deepEqual(first.registrations[0].spec, { ...spec, recordOnly: false, group: "", failFast: false });
  assert.ok(Math.abs(createTime - Date.now()) < 3_600_000);

  const waiting = client.waitJob(jobId);
  await assert.rejects(client.waitJob(jobId, { signal: AbortSignal.timeout(1) }), {
    name: "TimeoutError",
  });
  assert.equal((await client.reportStarted(jobId)).state, "running");
  assert.ok((await client.stopJob(jobId)).stopRequestTime instanceof Date);
  assert.ok((await client.reportStarted(jobId)).stopRequested);
  const outcome = { state: "timed_out", signal: 9, reason: "", detail: "slow", durationMs: 1500 };
  const receipt = await client.reportEnded(jobId, outcome, {
    stderr: "naïve ✓",
    validations: [{ name: "unit", passed: 3, failed: 1, failing: ["totals"] }],
    artifacts: [{ uri: "https://example.com/report", size: 0 }],
  });

  const job = await waiting;
  const { stderr, validations, artifacts } = job.evidence;
  assert.deepEqual([receipt.disposition, job.outcome], ["recorded", outcome]);
  assert.deepEqual([stderr.text, validations[0].passed, artifacts[0].size], ["naïve ✓", 3, 0]);
  assert.doesNotMatch(JSON.stringify(job), /\$typeName/);
  assert.equal((await client.reportEnded(jobId, Outcome.exited(0))).disposition, "noted");
  assert.equal((await client.getJob(jobId)).notes[0].outcome.exitCode, 0);
});

test("output of any size arrives as its end, with a true count", async (t) => {
  const { client, name } = await scene(t);
  const { jobId } = (await client.createJob(name)).job;
  const stdout = Array.from({ length: 200_000 }, (_, number) => `línea ${number}\n`).join("");
  await client.reportEnded(jobId, Outcome.exited(1), { stdout, stderr: "é\udc80".repeat(300_000) });
  const { text, omittedLines } = (await client.getJob(jobId)).evidence.stdout;
  assert.match(text, /línea 199999\s*$/);
  assert.equal(omittedLines + text.trimEnd().split("\n").length, 200_000);
});

for (const lines of [1000, 200_000]) {
  test(`a cause ${lines} lines from the end is in the wake`, async (t) => {
    const { client, name } = await scene(t);
    const { jobId } = (await client.createJob(name)).job;
    const noise = Array.from({ length: lines }, (_, number) => `línea ${number}\n`).join("");
    const failures = [{ name: "adds tax", message: "3 is not 4", place: "cart.js:12" }];
    await client.reportEnded(jobId, Outcome.exited(1), {
      stderr: `${noise}error: the disk is full\n${noise}`,
      validations: [{ name: "unit", passed: 0, failed: 1, failures }],
    });
    const { message, evidence } = await client.getJob(jobId);
    assert.match(message, /\nerror: the disk is full\n/);
    assert.deepEqual(evidence.validations[0].failures, failures);
    const counts = evidence.excerpt.stderr.map((it) => it.omittedLines + it.text.split("\n").length - 1);
    assert.equal(counts.reduce((sum, count) => sum + count), 2 * lines + 1);
  });
}

for (const padding of [0, 100_000]) {
  test(`this process's secret variables are masked after ${padding} lines`, async (t) => {
    const { client, name } = await scene(t);
    Object.assign(process.env, { DEPLOY_TOKEN: "moon-river-77", DB_PASSWORD: "postgres" });
    const { jobId } = (await client.createJob(name)).job;
    const stdout = `${"y\n".repeat(padding)}postgres refused moon-river-77\n`;
    await client.reportEnded(jobId, Outcome.exited(1), { stdout });
    assert.match((await client.getJob(jobId)).message, /\npostgres refused \[redacted\]\n/);
  });
}

test("long output for an unknown job is refused with the cause", async (t) => {
  const { client } = await scene(t);
  const report = client.reportEnded("no job", Outcome.exited(1), { stdout: "y\n".repeat(1e7) });
  await assert.rejects(report, { code: "INVALID_ARGUMENT", field: "event.job_id" });
});

test("a process that a signal ended has failed", () => {
  assert.deepEqual(Outcome.exited(null, "SIGKILL"), { state: "failed", signal: 9 });
  assert.equal(Outcome.exited(undefined).state, "failed");
});

test("continuations and conversations are steered", async (t) => {
  const { client, name } = await scene(t);
  const chat = `${name}:chat`;
  const { jobId } = (await client.createJob(name)).job;
  const { continuationId } = await client.registerContinuation(jobId, chat);
  assert.equal((await client.registerContinuation(jobId, chat)).created, false);
  assert.ok((await client.pauseConversation(chat)).pauseTime);
  assert.ok((await client.getConversation(chat)).pauseTime);
  assert.equal((await client.resumeConversation(chat)).pauseTime, undefined);
  assert.equal((await client.cancelContinuation(continuationId)).state, "cancelled");
  await assert.rejects(client.retryContinuation(continuationId), { reason: "NOT_RETRYABLE" });

  const reset = await client.registerContinuation(jobId, `${name}:reset`);
  await client.resetConversation(`${name}:reset`);
  assert.equal((await client.getContinuation(reset.continuationId)).state, "cancelled");
  await client.registerContinuation(jobId, `${name}:reader`);
  await client.reportEnded(jobId, Outcome.exited(0));
  assert.equal(await client.markJobRead(jobId, `${name}:reader`), "cancelled");
  assert.equal(await client.markJobRead(jobId, `${name}:nobody`), undefined);
  assert.equal((await client.getConversation(chat)).hostOffline, true);
  assert.equal((await client.nameSuccessor(chat, "next")).successorId, "next");
});

test("lists go on past a page", async (t) => {
  const { client, name } = await scene(t);
  const keys = Array.from({ length: 130 }, (_, number) => `${name}-${number}`);
  await Promise.all(keys.map((key) => client.createJob(key, { wake: `${name}:chat` })));
  const jobs = await all(client.listJobs({ conversation: `${name}:chat`, states: ["queued"] }));
  assert.deepEqual(jobs.map(({ key }) => key).sort(), keys.sort());
  assert.equal((await all(client.listContinuations({ host: name }))).length, 130);
});

test("errors name their cause", async (t) => {
  const { client, name } = await scene(t);
  await client.createJob(name, { command: "make" });
  await assert.rejects(client.createJob(name, { command: "make clean" }), {
    name: "CallError",
    code: "ALREADY_EXISTS",
    reason: "KEY_REUSED",
    isRetryable: false,
  });
  await assert.rejects(client.getJob("no id"), { reason: "BAD_FIELD", field: "job_id" });
  await assert.rejects(client.createJob(name, { wake: "chat-1" }), /HOST:ID/);
  await assert.rejects(client.reportEnded(name, { state: "done" }), /succeeded, failed/);
});

test("a service that is away is worth trying again", async (t) => {
  const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const client = new Client({ url: `http://127.0.0.1:${server.address().port}`, token: "dummy" });
  t.after(() => client.close());
  await assert.rejects(client.getHealth(), { isRetryable: true });
});

test("unusable settings are refused at once", () => {
  for (const [settings, message] of [
    [{ url: "127.0.0.1:7430" }, /not a URL/],
    [{ dispatcherUrl: "localhost:7432" }, /not a URL/],
    [{ token: undefined }, /token is required/],
    [{ token: "two\nlines" }, /one line of ASCII/],
    [{ tlsCa: "absent.crt" }, /cannot read .*absent.crt/],
    [{ tlsCa: "/dev/null" }, /not in PEM form/],
    [{ tlsKey: "/dev/null" }, /together/],
    [{ url: "http://127.0.0.1", tlsCa: "ca.crt" }, /must start with https/],
  ]) {
    const options = { url: "https://127.0.0.1", token: "dummy", ...settings };
    assert.throws(() => new Client(options), { name: "SettingsError", message });
  }
});

test("the environment says what it lacks", async (t) => {
  const { PATH } = process.env;
  t.after(() => Object.assign(process.env, { PATH, WAKELINE_URL: "" }));
  process.env.PATH = "/nowhere";
  await assert.rejects(Client.fromEnv(), /install `wakeline`/);
  process.env.WAKELINE_URL = "http://127.0.0.1";
  await assert.rejects(Client.fromEnv(), /WAKELINE_TOKEN/);
});

test("a lost job holds its late result", async (t) => {
  const { client, name } = await scene(t);
  const { jobId } = (await client.createJob(name, { folder: "/srv/shop" })).job;
  await client.reportEnded(jobId, { state: "lost" });
  await client.reportEnded(jobId, Outcome.exited(0));
  const job = await client.getJob(jobId);
  const news = job.news.map((it) => [it.state, it.parentJobId, it.newsKind]);
  assert.deepEqual([job.state, job.folder, job.newsKind], ["lost", "/srv/shop", "unspecified"]);
  assert.deepEqual(news, [["succeeded", jobId, "late_result"]]);
});
