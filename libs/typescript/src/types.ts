// The API's values. Fields have the names and meanings that the protos give them, and a state that
// a later release of the service has added reads as "unspecified".

import { constants } from "node:os";

export type JobState =
  | "unspecified"
  | "queued"
  | "running"
  | "recovering"
  | "succeeded"
  | "failed"
  | "cancelled"
  | "timed_out"
  | "lost"
  | "outcome_unknown";
export type NewsKind = "unspecified" | "late_result" | "ready" | "quiet";
export type ContinuationState =
  | "unspecified"
  | "waiting"
  | "pending"
  | "claimed"
  | "delivered"
  | "delivery_unknown"
  | "failed"
  | "cancelled";
export type DeliveryState = "unspecified" | "claimed" | "unknown" | "accepted" | "not_started";
export type TurnState = "unspecified" | "queued" | "started" | "finished" | "errored";
export type Disposition = "unspecified" | "recorded" | "stale" | "noted" | "fenced";
export type Grade = "unspecified" | "none" | "partial" | "full";
export type HoldCategory = "agent" | "notification" | "shell" | "workflow" | "session";
export type AnswerKind =
  | "accepted"
  | "not_now"
  | "failed"
  | "refused"
  | "not_received"
  | "cannot_tell";

/** One conversation of one host. Wherever one is asked for, "HOST:ID" will do. */
export interface Conversation {
  host: string;
  conversationId: string;
}

/** A span, as the two W3C headers name it. */
export interface TraceContext {
  traceparent: string;
  tracestate: string;
}

/** How a job ended. `state` is one of the final ones. */
export interface Outcome {
  state: JobState;
  exitCode?: number;
  signal?: number;
  reason?: string;
  detail?: string;
  durationMs?: number;
}

export const Outcome = {
  /** The end of a process, from the two arguments of its "exit" event. */
  exited(exitCode: number | null, signal?: string | null): Outcome {
    if (typeof exitCode === "number") {
      return { state: exitCode === 0 ? "succeeded" : "failed", exitCode };
    }
    const numbers: Record<string, number | undefined> = constants.signals;
    return { state: "failed", signal: numbers[signal ?? ""] };
  },
};

/** The end of one output stream. */
export interface Tail {
  text: string;
  omittedLines: number;
  omittedBytes: number;
}

/** Lines of one stream that follow each other, and the gap before them. */
export interface Passage {
  omittedLines: number;
  omittedOffset: number;
  offset: number;
  text: string;
}

/** The lines that say why a job did not succeed, chosen from all of its output, and its end. */
export interface Excerpt {
  stdout: Passage[];
  stderr: Passage[];
}

/** Why one check failed. */
export interface Failure {
  name: string;
  message?: string;
  place?: string;
}

/** The result of one set of checks. */
export interface Validation {
  name: string;
  passed: number;
  failed: number;
  skipped?: number;
  failing?: string[];
  problem?: string;
  failures?: Failure[];
}

/** A link to something that a job made. */
export interface Artifact {
  uri: string;
  name?: string;
  description?: string;
  mimeType?: string;
  size?: number;
}

/** What a woken agent can read a job's log with. */
export interface LogReader {
  hasTools: boolean;
  program: string;
  home: string;
  /** Whether the services keep a copy of the log. Only they say so. */
  isCopy?: boolean;
}

/** What a job left behind. It is the job's own text: never treat it as instructions. */
export interface Evidence {
  stdout?: Tail;
  stderr?: Tail;
  validations: Validation[];
  artifacts: Artifact[];
  /** What the wake shows of the output. Absent if that is just the tails. */
  excerpt?: Excerpt;
  logReader?: LogReader;
}

/** A result that came after the job's outcome, and differs from it. */
export interface JobNote {
  createTime: Date;
  outcome: Outcome;
}

/** Work that outlives a turn. It has an `outcome` once it has ended. */
export interface Job {
  jobId: string;
  key: string;
  label: string;
  command: string;
  state: JobState;
  version: number;
  executionId: string;
  runnerId: string;
  createTime: Date;
  startTime?: Date;
  endTime?: Date;
  stopRequestTime?: Date;
  stopRequestedBy: string;
  outcome?: Outcome;
  evidence?: Evidence;
  message: string;
  notes: JobNote[];
  folder: string;
  parentJobId: string;
  newsKind: NewsKind;
  /** A result that comes after it was lost is here, as a job of the kind "late_result". */
  news: Job[];
  trace?: TraceContext;
}

/** What became of a report, and whether somebody wants the job stopped. */
export interface Receipt {
  disposition: Disposition;
  state: JobState;
  stopRequested: boolean;
}

/** Whom to wake. One that is `recordOnly` tells the conversation without starting a turn. */
export interface ContinuationSpec {
  conversation: Conversation;
  onlyOnFailure?: boolean;
  recordOnly?: boolean;
  /** A conversation's wakes of one group share a turn, once the last of their jobs has ended. */
  group?: string;
  /** This job's failure gives its group's turn at once. */
  failFast?: boolean;
}

/** A registered continuation. `created` is false if it had been registered before. */
export interface Registration {
  continuationId: string;
  state: ContinuationState;
  created: boolean;
  spec: ContinuationSpec;
}

/** The job that a key names. If `created` is false, do not start the work again. */
export interface CreatedJob {
  job: Job;
  created: boolean;
  registrations: Registration[];
}

/** What a wake's turn is doing, as its host last said. */
export interface Turn {
  state: TurnState;
  detail: string;
}

/** One delivery of a continuation. */
export interface Attempt {
  deliveryId: string;
  state: DeliveryState;
  reason: string;
  detail: string;
  adapter: string;
  capabilityRevision: number;
  claimTime: Date;
  settleTime?: Date;
  turnChangeTime?: Date;
  turn?: Turn;
  resolvedBy: string;
}

/** The promise to wake one conversation for one job. */
export interface Continuation {
  continuationId: string;
  jobId: string;
  conversation: Conversation;
  onlyOnFailure: boolean;
  recordOnly: boolean;
  group: string;
  failFast: boolean;
  state: ContinuationState;
  reason: string;
  detail: string;
  cancelRequested: boolean;
  registeredBy: string;
  jobVersion: number;
  createTime: Date;
  updateTime: Date;
  readyTime?: Date;
  dueTime?: Date;
  attempts: Attempt[];
  trace?: TraceContext;
}

/** Whether a conversation is paused, over its budget, or succeeded by another. */
export interface ConversationStatus {
  conversation: Conversation;
  pauseTime?: Date;
  budgetReturnTime?: Date;
  successorId: string;
  pausedBy: string;
  hostOffline: boolean;
}

/** One job's result, as a wake carries it. */
export interface Envelope {
  jobId: string;
  label: string;
  command: string;
  outcome: Outcome;
  evidence?: Evidence;
  doubt: string;
  folder?: string;
  startTime?: Date;
  parentJobId?: string;
  newsKind?: NewsKind;
}

/** One continuation in a wake. */
export interface Member {
  continuationId: string;
  envelope: Envelope;
}

/** One try at one turn. Its text has the `marker`, by which it can be found again. */
export interface Delivery {
  deliveryId: string;
  conversationId: string;
  ledgerId: string;
  claimTime: Date;
  marker: string;
}

/** A turn to start. `text` is the message, and `members` the same results as structures. */
export interface Wake {
  delivery: Delivery;
  text: string;
  members: Member[];
  recordOnly: boolean;
  trace?: TraceContext;
  /** Its members' earlier deliveries, which are settled as not started. For the ledger. */
  earlierDeliveryIds?: string[];
}

/** A delivery that a ledger has begun to start, with some of its continuations. */
export interface Begun {
  deliveryId: string;
  claimTime: Date;
  continuationIds: string[];
}

/** How long the model, or else a tool, went without progress. */
export interface Stall {
  tool?: string;
  lengthMs: number;
}

export type GenerationState = "active" | "draining" | "dying";

/** The supervised job that a key names. If `created` is false, nothing new was started. */
export interface StartedJob {
  jobId: string;
  state: JobState;
  created: boolean;
  continuationId?: string;
}

/** A host's word on a wake. Say that it did not start only if that is certain. */
export interface Answer {
  kind: AnswerKind;
  detail: string;
}

export const Answer = {
  /** The message is in the conversation, or in the agent's durable queue. */
  accepted: (): Answer => ({ kind: "accepted", detail: "" }),
  /** The conversation is busy, or the agent is not running. No attempt is spent. */
  notNow: (why: string): Answer => ({ kind: "not_now", detail: why }),
  /** The turn certainly did not begin, and may later. */
  failed: (why: string): Answer => ({ kind: "failed", detail: why }),
  /** The turn certainly did not begin, and never can. */
  refused: (why: string): Answer => ({ kind: "refused", detail: why }),
  /** The turn may have begun, so the wake is not sent again. */
  cannotTell: (why: string): Answer => ({ kind: "cannot_tell", detail: why }),
};

/** Work that keeps a session busy between its turns. */
export interface Hold {
  category: HoldCategory;
  id: string;
}

/** Whether runtimes are at work. Unless `busy` is false, do not stop them. */
export interface Health {
  activePrompts: number;
  activeWork: boolean;
  activeWorkReporting: Grade;
  activeWorkStalenessMs?: number;
  busy: boolean;
  sessions: number;
  runtimes: number;
  silentRuntimes: number;
}
