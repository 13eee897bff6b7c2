import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { Answer, REPORTED_CATEGORIES as seeing, Runtime } from "wakeline";

import { eventually, reaches, scene, wakeline } from "./scene.js";

async function connected(t) {
  const { client, name, signal, background } = await scene(t);
  const [runtime, started, stopped, wakes] = [new Runtime(name, name), [], [], []];
  const processes = {
    holds: () => [],
    close() {},
    startGeneration: (number) => void started.push(number),
    stopGeneration: (number) => void stopped.push(number),
  };
  const host = { start: (wake) => wakes.push(wake) && Answer.accepted() };
  background(client.connect(runtime, processes, { seeing, signal, withGenerations: true }));
  background(client.attach(runtime, host, { ledger: null, showsNotices: true, signal }));
  const until = (passes) => eventually(() => runtime.flush(), passes);
  await until();
  async function watched(session) {
    const { job, registrations } = await client.createJob(`${name}-${session}`, { wake: `${name}:${session}` });
    const turn = await runtime.admit(session);
    const slot = turn.watchAgent(job.jobId);
    // A slow service must not use up the model's deadline.
    await slot.progress.pause(() => turn.finish());
    return { slot, jobId: job.jobId, isTold: () => reaches(client, registrations[0].continuationId, "delivered") };
  }
  return { client, name, runtime, started, stopped, wakes, until, watched };
}

test("only the agent that stalls is aborted, and its parent is woken", async (t) => {
  const { client, wakes, watched } = await connected(t);
  const paused = await watched("b");
  let stuck;
  await paused.slot.progress.pause(async () => {
    stuck = await watched("a");
    const hang = stuck.slot.run((signal, progress) => progress.tool("grep", () => once(signal, "abort")));
    await assert.rejects(hang, /the tool "grep" made no progress/);
    await stuck.isTold();
  });
  assert.equal(paused.slot.settle(), undefined);
  assert.deepEqual(wakes.map(({ text, recordOnly }) => [text.includes("grep"), recordOnly]), [[true, false]]);
  assert.equal((await client.getJob(stuck.jobId)).outcome.reason, "TIMEOUT");
});

test("one that ignores its abort costs its generation", async (t) => {
  const { runtime, started, stopped, wakes, until, watched } = await connected(t);
  runtime.setSlots(1);
  const { slot, jobId, isTold } = await watched("a");
  await isTold();
  assert.deepEqual([slot.abandoned.aborted, wakes.map((wake) => wake.recordOnly)], [true, [true]]);

  await until(() => runtime.generations.size === 1 && runtime.generations.get(2) === "active");
  assert.deepEqual([started, stopped], [[2], [1]]);
  const turn = await runtime.admit("a");
  assert.deepEqual([turn.generation, turn.mustLoad], [2, true]);
  const only = turn.watchAgent(jobId);
  assert.throws(() => turn.watchAgent(jobId), /slot/);
  only.settle();
  await turn.finish();
});

test("a recycle waits for the turn in the old generation", async (t) => {
  const { name, runtime, stopped, until } = await connected(t);
  const turn = await runtime.admit("old");
  await wakeline("recycle", name, "--generation", "1");
  await until(() => runtime.generations.get(2) === "active");
  await runtime.place((generation) => runtime.openIn("new", generation));
  assert.deepEqual([runtime.generations.get(1), stopped], ["draining", []]);
  await turn.finish();
  await until(() => stopped.includes(1));
  assert.equal((await wakeline("session", "show", `${name}:new`)).generation, 2);
});
