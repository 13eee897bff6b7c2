// The Connect stream: snapshots out, orders in, and coming back after it breaks.

import { randomUUID } from "node:crypto";

import type { MessageInitShape } from "@bufbuild/protobuf";

import type { Endpoint } from "../endpoint.js";
import { CallError } from "../errors.js";
import {
  type ConnectRequestSchema,
  type ConnectResponse,
  type ConnectResponseSchema,
  type Orders,
  type RuntimeHelloSchema,
  RuntimeService,
} from "../generated/wakeline/v1/runtime_service_pb.js";
import { HoldCategory } from "../generated/wakeline/v1/session_pb.js";
import type { Logger, RuntimeOptions } from "../options.js";
import { milliseconds, required } from "../read.js";
import { Retries, Stream, WELCOME_MS } from "../streams.js";
import { Calls, untilAborted } from "../waiting.js";
import { numbered } from "../write.js";
import { type Refusal, Reporter } from "./reporter.js";
import type { Runtime, Sessions } from "./runtime.js";
import type { Shared } from "./shared.js";
import { Timers } from "./timers.js";
import type { Grace } from "./watchdog.js";

const SERVICE = "session-health";
const GOODBYE_MS = 3_000;

type Hello = MessageInitShape<typeof RuntimeHelloSchema>;
type ConnectStream = Stream<typeof ConnectRequestSchema, typeof ConnectResponseSchema>;

export async function connect(
  endpoint: Endpoint,
  { runtimeId, host, shared }: Runtime,
  sessions: Sessions,
  { seeing, runnerId, withGenerations = false, signal }: RuntimeOptions,
  logger: Logger,
): Promise<void> {
  if (typeof sessions?.holds !== "function" || typeof sessions.close !== "function") {
    throw new TypeError("`sessions` needs the methods `holds` and `close`");
  }
  if (withGenerations && !(sessions.startGeneration && sessions.stopGeneration)) {
    throw new TypeError("`withGenerations` needs the methods `startGeneration` and `stopGeneration`");
  }
  const categories = seeing.map((category) => numbered(HoldCategory, category));
  const hello = { runtimeId, instanceId: randomUUID(), host, categories, runnerId };
  [shared.gate.shut, shared.gate.fleet.canRecycle] = [undefined, withGenerations];
  const connection = new Connection(endpoint, hello, shared, sessions, logger);
  try {
    await untilAborted(connection.run(), signal, () => connection.leave(), GOODBYE_MS);
  } finally {
    connection.end();
  }
}

class Connection {
  readonly #calls = new Calls();
  readonly #reporter: Reporter;
  readonly #timers: Timers;
  #stream?: ConnectStream;
  /** The closes of the last orders, which have been begun, and how many have not ended. */
  #begun = new Set<string>();
  #closing = 0;
  readonly #refusals: Refusal[] = [];
  #ping = 0n;
  #isLeaving = false;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly hello: Hello,
    private readonly shared: Shared,
    private readonly sessions: Sessions,
    private readonly logger: Logger,
  ) {
    this.#reporter = new Reporter(shared, sessions, this.#calls, logger);
    this.#timers = new Timers(shared, sessions, this.#reporter, this.#calls, logger);
  }

  leave(): void {
    [this.#isLeaving, this.shared.gate.shut] = [true, "left"];
    this.shared.changed();
  }

  end(): void {
    // Nothing starts a process from here on, so nothing may wait for one.
    this.shared.gate.fleet.canRecycle = false;
    this.shared.gate.fleet.endStart();
    this.#calls.end();
    this.#timers.end();
    this.#stream?.close();
  }

  /** Resolves after the goodbye, and rejects if trying again could not help. */
  async run(): Promise<void> {
    const retries = new Retries(SERVICE, this.logger);
    this.#timers.start();
    for (;;) {
      try {
        await this.#connect(retries);
      } catch (error) {
        if (this.#calls.hasEnded) return;
        if (error instanceof CallError && error.reason === "RUNTIME_REPLACED") this.shared.gate.shut = "replaced";
        retries.survive(error, this.endpoint);
      }
      if (this.#isLeaving) return;
      await this.shared.changes.until(() => this.#isLeaving, retries.nextPauseMs());
    }
  }

  async #isAlive(ms: number): Promise<boolean> {
    if (!this.sessions.isAlive) return true;
    const answer = this.#calls.run((signal) => this.sessions.isAlive?.(signal), ms);
    return (await answer.catch(() => false)) === true;
  }

  async #connect(retries: Retries): Promise<void> {
    // A new stream would pass for a sign of life.
    if (!(this.#isLeaving || (await this.#isAlive(WELCOME_MS)))) {
      throw new CallError("the runtime's own process is silent", "UNAVAILABLE");
    }
    const { shared } = this;
    const stream = (this.#stream = new Stream(this.endpoint, RuntimeService.method.connect, SERVICE));
    try {
      const first = await stream.greet({
        hello: { ...this.hello, reconnecting: retries.wasWelcomed },
      });
      const terms = required(first.welcome);
      const snapshotMs = milliseconds(required(terms.snapshotInterval));
      const watchMs = milliseconds(required(terms.watchInterval));
      const pingMs = milliseconds(required(terms.pingInterval));
      const silentMs = milliseconds(required(terms.abortGrace));
      const grace = { silentMs, longestMs: milliseconds(required(terms.longestAbortGrace)) };
      retries.welcomed();
      // A refusal may have been lost with the last stream, so its order is judged again.
      if (!this.#closing) this.#begun.clear();
      [shared.isConnected, shared.isLagging, this.#ping] = [true, false, 0n];
      const received = this.#receive(stream, first, 3 * pingMs, grace);
      const sent = Promise.all([this.#report(stream, snapshotMs, watchMs), this.#pong(stream, pingMs)]);
      await Promise.race([received, sent.then(() => received)]);
    } finally {
      stream.close();
      shared.isConnected = false;
      shared.changes.notify();
    }
  }

  async #receive(stream: ConnectStream, first: ConnectResponse, patienceMs: number, grace: Grace): Promise<void> {
    const { shared } = this;
    let response: ConnectResponse | undefined = first;
    while (response) {
      const { ping, receipt, orders }: ConnectResponse = response;
      this.#ping = ping || this.#ping;
      if (receipt) {
        if (receipt.problem) this.logger.warn(`wakeline: a snapshot was dropped: ${receipt.problem}`);
        else if (shared.gate.roster.takeReceipt(receipt.sequence, receipt.abortStamps, grace)) shared.changed();
        shared.granted = receipt.problem ? undefined : receipt.grantedLoadIds;
        [shared.answered, shared.isLagging] = [receipt.sequence, false];
      }
      if (orders) this.#obey(orders);
      shared.changes.notify();
      response = await stream.receive(patienceMs);
    }
  }

  #obey({ closes, fence, recycle }: Orders): void {
    this.shared.gate.fleet.recycle(recycle);
    const remainingMs = fence?.remaining ? milliseconds(fence.remaining) : 0;
    this.shared.gate.setFence(fence?.fenceId ?? "", remainingMs);
    for (const order of closes.filter(({ closeId }) => !this.#begun.has(closeId))) {
      this.#closing += 1;
      void this.#reporter.close(order).then((refusal) => {
        this.#closing -= 1;
        if (refusal) this.#refusals.push(refusal);
        this.shared.changed();
      });
    }
    this.#begun = new Set(closes.map(({ closeId }) => closeId));
    this.shared.changed();
  }

  /** One snapshot is under way at a time, so changes that come meanwhile share the next. */
  async #report(stream: ConnectStream, usualMs: number, watchMs: number): Promise<void> {
    const { shared } = this;
    while (stream.isOpen) {
      const [goodbye, refusals] = [this.#isLeaving, this.#refusals.splice(0)];
      [shared.hasNews, shared.taken] = [false, shared.taken + 1n];
      await stream.send({ snapshot: this.#reporter.snapshot(shared.taken), refusals, goodbye });
      if (goodbye) return;
      await shared.changes.until(
        () => !stream.isOpen || (shared.hasNews && shared.answered >= shared.taken),
        shared.gate.roster.atWork().length ? watchMs : usualMs,
      );
    }
  }

  async #pong(stream: ConnectStream, intervalMs: number): Promise<void> {
    for (;;) {
      await this.shared.changes.until(() => !stream.isOpen || this.#ping > 0n);
      if (!stream.isOpen) return;
      const pong = this.#ping;
      this.#ping = 0n;
      if (await this.#isAlive(intervalMs)) await stream.send({ pong });
    }
  }
}
