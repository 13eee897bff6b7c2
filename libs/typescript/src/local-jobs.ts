// Starting a supervised job on this machine, through the `wakeline` command.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";

import { variables } from "./environment.js";
import { describe, JobError } from "./errors.js";
import type { ClientOptions, RunOptions } from "./options.js";
import type { JobState, StartedJob } from "./types.js";
import { conversation, spec } from "./write.js";

/** From `wakeline run --json`. */
interface Printed {
  job_id: string;
  state: JobState;
  created: boolean;
  continuation_id: string | null;
}

export async function runJob(deployment: ClientOptions, command: string[], how: RunOptions): Promise<StartedJob> {
  if (!Array.isArray(command)) throw new TypeError("the command must be a list of words");
  const words = ["run", "--json", ...options(how), "--", ...command];
  const env = variables(deployment, how.env ?? process.env);
  const child = spawn("wakeline", words, { cwd: how.cwd, env, stdio: ["ignore", "pipe", "pipe"] });
  const [[code], printed, complaint] = await Promise.all([once(child, "close"), text(child.stdout), text(child.stderr)])
    .catch((cause: unknown) => {
      throw new JobError(`cannot run \`wakeline\`: ${describe(cause)}`, { cause });
    });
  if (code !== 0) throw new JobError((complaint || printed).trim());
  const { job_id, state, created, continuation_id } = JSON.parse(printed) as Printed;
  return { jobId: job_id, state, created, continuationId: continuation_id ?? undefined };
}

function options(how: RunOptions): string[] {
  const { wake, key, label, timeoutMs, artifacts = [], junit = [], ready, quietAfterMs } = how;
  const whom = wake === undefined ? undefined : spec(wake);
  const named = whom && conversation(whom.conversation);
  return [
    named ? `--wake=${named.host}:${named.conversationId}` : "--no-wake",
    whom?.onlyOnFailure && "--only-on-failure",
    whom?.recordOnly && "--record-only",
    whom?.group && `--group=${whom.group}`,
    whom?.failFast && "--fail-fast",
    ready && `--ready=${ready}`,
    `--quiet-after=${quietAfterMs === undefined ? "never" : `${Math.round(quietAfterMs)}ms`}`,
    key && `--key=${key}`,
    label && `--label=${label}`,
    timeoutMs !== undefined && `--timeout=${Math.round(timeoutMs)}ms`,
    ...artifacts.map((path) => `--artifact=${path}`),
    ...junit.map((path) => `--junit=${path}`),
  ].flatMap((word) => word || []);
}
