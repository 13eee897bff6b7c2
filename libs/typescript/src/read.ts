// Protobuf messages, as the API's values.

import type { Message } from "@bufbuild/protobuf";
import type { Duration, Timestamp } from "@bufbuild/protobuf/wkt";

import { CallError } from "./errors.js";
import * as continuations from "./generated/wakeline/v1/continuation_pb.js";
import type * as conversations from "./generated/wakeline/v1/conversation_service_pb.js";
import type * as hosts from "./generated/wakeline/v1/host_service_pb.js";
import * as jobs from "./generated/wakeline/v1/job_pb.js";
import * as jobService from "./generated/wakeline/v1/job_service_pb.js";
import * as sessions from "./generated/wakeline/v1/session_pb.js";
import type * as api from "./types.js";

type Word<E> = Lowercase<keyof E & string>;

export function required<T>(value: T | undefined): T {
  if (value === undefined) throw new CallError("Wakeline's answer lacks a field", "INTERNAL");
  return value;
}

function plain<M extends Message>(message: M): Omit<M, "$typeName" | "$unknown"> {
  const fields = Object.entries(message).filter(([name]) => !name.startsWith("$"));
  return Object.fromEntries(fields) as Omit<M, "$typeName" | "$unknown">;
}

function word<E extends Record<number, string>>(names: E, value: number): Word<E> {
  return (names[value] ?? "UNSPECIFIED").toLowerCase() as Word<E>;
}

/** Rounded down, which the ledger's horizon relies on. */
export function milliseconds({ seconds, nanos }: Duration | Timestamp): number {
  return Number(seconds) * 1000 + Math.floor(nanos / 1e6);
}

function date(time: Timestamp | undefined): Date {
  return new Date(milliseconds(required(time)));
}

export function continuationState(state: number): api.ContinuationState {
  return word(continuations.ContinuationState, state);
}

function outcome(message: jobs.Outcome): api.Outcome {
  const { duration, ...rest } = plain(message);
  const state = word(jobs.JobState, message.state);
  return { ...rest, state, ...(duration && { durationMs: milliseconds(duration) }) };
}

function tail({ text, omittedLines, omittedBytes }: jobs.Tail): api.Tail {
  return { text, omittedLines: Number(omittedLines), omittedBytes: Number(omittedBytes) };
}

function passage(it: jobs.Passage): api.Passage {
  return {
    omittedLines: Number(it.omittedLines),
    omittedOffset: Number(it.omittedOffset),
    offset: Number(it.offset),
    text: it.text,
  };
}

function evidence(message: jobs.Evidence): api.Evidence {
  const { stdout, stderr, validations, artifacts, excerpt, logReader } = message;
  return {
    stdout: stdout && tail(stdout),
    stderr: stderr && tail(stderr),
    validations: validations.map((it) => ({
      ...plain(it),
      passed: Number(it.passed),
      failed: Number(it.failed),
      skipped: Number(it.skipped),
      failures: it.failures.map(plain),
    })),
    artifacts: artifacts.map((it) => ({
      ...plain(it),
      size: it.size === undefined ? undefined : Number(it.size),
    })),
    ...(logReader && { logReader: plain(logReader) }),
    ...(excerpt && {
      excerpt: { stdout: excerpt.stdout.map(passage), stderr: excerpt.stderr.map(passage) },
    }),
  };
}

export function job(message: jobs.Job | undefined): api.Job {
  const it = required(message);
  return {
    ...plain(it),
    state: word(jobs.JobState, it.state),
    version: Number(it.version),
    createTime: date(it.createTime),
    startTime: it.startTime && date(it.startTime),
    endTime: it.endTime && date(it.endTime),
    stopRequestTime: it.stopRequestTime && date(it.stopRequestTime),
    stopRequestedBy: it.stopRequestedBy,
    outcome: it.outcome && outcome(it.outcome),
    evidence: it.evidence && evidence(it.evidence),
    newsKind: word(jobs.NewsKind, it.newsKind),
    news: it.news.map(job),
    notes: it.notes.map((note) => ({
      createTime: date(note.createTime),
      outcome: outcome(required(note.outcome)),
    })),
    trace: it.trace && plain(it.trace),
  };
}

export function receipt(message: jobService.Receipt | undefined): api.Receipt {
  const { disposition, state, stopRequested } = required(message);
  return {
    disposition: word(jobService.Disposition, disposition),
    state: word(jobs.JobState, state),
    stopRequested,
  };
}

export function registration(message: jobService.Registration | undefined): api.Registration {
  const it = required(message);
  const spec = required(it.spec);
  return {
    ...plain(it),
    state: continuationState(it.state),
    spec: { ...plain(spec), conversation: plain(required(spec.conversation)) },
  };
}

function attempt(it: continuations.Attempt): api.Attempt {
  return {
    ...plain(it),
    state: word(continuations.DeliveryState, it.state),
    claimTime: date(it.claimTime),
    settleTime: it.settleTime && date(it.settleTime),
    turnChangeTime: it.turnChangeTime && date(it.turnChangeTime),
    turn: it.turn && { ...plain(it.turn), state: word(continuations.TurnState, it.turn.state) },
  };
}

export function continuation(message: continuations.Continuation | undefined): api.Continuation {
  const it = required(message);
  return {
    ...plain(it),
    conversation: plain(required(it.conversation)),
    state: continuationState(it.state),
    jobVersion: Number(it.jobVersion),
    createTime: date(it.createTime),
    updateTime: date(it.updateTime),
    readyTime: it.readyTime && date(it.readyTime),
    dueTime: it.dueTime && date(it.dueTime),
    attempts: it.attempts.map(attempt),
    trace: it.trace && plain(it.trace),
  };
}

export function status(
  message: conversations.ConversationStatus | undefined,
): api.ConversationStatus {
  const it = required(message);
  return {
    conversation: plain(required(it.conversation)),
    pauseTime: it.pauseTime && date(it.pauseTime),
    budgetReturnTime: it.budgetReturnTime && date(it.budgetReturnTime),
    successorId: it.successorId,
    pausedBy: it.pausedBy,
    hostOffline: it.hostOffline,
  };
}

export function delivery(it: hosts.Delivery): api.Delivery {
  return { ...plain(it), claimTime: date(it.claimTime) };
}

function envelope(it: jobs.Envelope): api.Envelope {
  return {
    ...plain(it),
    startTime: it.startTime && date(it.startTime),
    newsKind: word(jobs.NewsKind, it.newsKind),
    outcome: outcome(required(it.outcome)),
    evidence: it.evidence && evidence(it.evidence),
  };
}

export function wake(it: hosts.Offer): api.Wake {
  return {
    ...plain(it),
    delivery: delivery(required(it.delivery)),
    members: it.members.map((member) => ({
      continuationId: member.continuationId,
      envelope: envelope(required(member.envelope)),
    })),
    trace: it.trace && plain(it.trace),
  };
}

export function health(message: sessions.Health | undefined): api.Health {
  const { activeWorkStaleness, ...it } = plain(required(message));
  return {
    ...it,
    activeWorkReporting: word(sessions.Grade, it.activeWorkReporting),
    activeWorkStalenessMs: activeWorkStaleness && milliseconds(activeWorkStaleness),
  };
}
