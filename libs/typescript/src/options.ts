// What the client's calls take.

import type { IN_WAKELINE, LedgerStore } from "./host/ledger-store.js";
import type {
  Artifact,
  ContinuationSpec,
  ContinuationState,
  Conversation,
  HoldCategory,
  JobState,
  Validation,
} from "./types.js";

/** Where a host and a runtime tell of trouble that they get over by themselves. */
export interface Logger {
  warn(message: string, cause?: unknown): void;
}

export interface ClientOptions {
  /** Such as `http://127.0.0.1:7430`. */
  url: string;
  token?: string;
  /** Without a `token`, each call carries the one that is then in this file. */
  tokenFile?: string;
  /** For a deployment in which the dispatcher has an address of its own. */
  dispatcherUrl?: string;
  /** The same for session-health. */
  sessionHealthUrl?: string;
  /** PEM files, for a private authority or mutual TLS. They are read again when they change. */
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
  /** The deadline of each call that does not wait on purpose: 30 seconds by default. */
  timeoutMs?: number;
  /** `console` by default. */
  logger?: Logger;
}

/** Whom to wake, at its shortest as "HOST:ID". */
export type WakeTarget = ContinuationSpec | Conversation | string;

export interface JobOptions {
  wake?: WakeTarget | WakeTarget[];
  label?: string;
  /** For display, and to tell a repeated call from a reused key. */
  command?: string;
  /** Where it runs, for display. */
  folder?: string;
  /** Up to 64 bytes that are equal only for the same work. They are compared in place of `command`. */
  fingerprint?: Uint8Array;
  /** A UUID of your own, so that a call that is sent again still says `created`. */
  jobId?: string;
  /** Reports count only if they name it. */
  executionId?: string;
  /** The job is lost after this long without a `reportStarted`. */
  leaseMs?: number;
  /** The job is lost if it has not ended this long after its creation. */
  deadlineMs?: number;
}

export interface RunOptions {
  wake?: WakeTarget;
  /** The same call for the same conversation and folder then finds the first job. */
  key?: string;
  label?: string;
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** The job is stopped after this long. */
  timeoutMs?: number;
  /** Files to link to in the result. */
  artifacts?: string[];
  /** JUnit reports, or folders of them, to read when the job ends. */
  junit?: string[];
  /** A regular expression. The first line of output that matches it gives one wake, before the end's. */
  ready?: string;
  /** It gives one wake if it prints nothing and uses no processor for this long. */
  quietAfterMs?: number;
}

export interface EndOptions {
  /** Of any length. The service chooses from it what the wake shows. */
  stdout?: string;
  stderr?: string;
  validations?: Validation[];
  artifacts?: Artifact[];
  executionId?: string;
}

export interface JobFilter {
  states?: JobState[];
  conversation?: Conversation | string;
}

export interface ContinuationFilter {
  states?: ContinuationState[];
  jobId?: string;
  host?: string;
  conversationId?: string;
}

export interface HostOptions {
  /**
   * `IN_WAKELINE`, for replicas with no disk; a store, beside the host's messages; or a file that lasts
   * as long as the conversations do. With null the ledger is kept in memory, so after a crash its open
   * deliveries may stay unknown.
   */
  ledger: typeof IN_WAKELINE | LedgerStore | string | null;
  /**
   * Whether `follow` runs each turn, which is over when that returns. If this replica dies after
   * accepting a wake, another then runs the turn.
   */
  runsTurns?: boolean;
  /** With `runsTurns`, how long `signal` waits for the turns: 20 seconds by default. */
  drainDeadlineMs?: number;
  /** Ends the attachment, once the starts in progress are answered. */
  signal?: AbortSignal;
  /** How many turns may be starting at once, or with `runsTurns` running: 64 by default, and from 1 to 1,024. */
  concurrency?: number;
  /** How long a wake waits for its conversation's open jobs: none by default, and at most a minute. */
  gatheringWindowMs?: number;
  /** When `start` is aborted, and counts as "cannot tell": after five minutes by default. */
  startDeadlineMs?: number;
  /** Whether `start` shows a `recordOnly` wake without starting a turn. */
  showsNotices?: boolean;
  /** Why this host cannot resume conversations. Its wakes fail with that. */
  unsupported?: string;
  /** The kind of host, and its own number for what it can do, which each attempt records. */
  adapter?: string;
  capabilityRevision?: number;
}

export interface RuntimeOptions {
  /**
   * The categories in which `holds` sees all work. With fewer than `REPORTED_CATEGORIES` the
   * runtime is always busy.
   */
  seeing: readonly HoldCategory[];
  /** A runner whose jobs would die with the runtime, so that a fence waits for them. */
  runnerId?: string;
  /**
   * Whether `sessions` can start and stop processes, of which the first is running. Without it, an
   * agent that ignores its abort keeps its slot until it ends by itself.
   */
  withGenerations?: boolean;
  /** Says goodbye, which tells the service that the sessions are gone. Abort it once they are. */
  signal?: AbortSignal;
}
