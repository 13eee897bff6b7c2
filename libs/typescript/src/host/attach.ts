// The Attach stream: heartbeats, and coming back after it breaks.

import type { MessageInitShape } from "@bufbuild/protobuf";

import type { Endpoint } from "../endpoint.js";
import { describe, LedgerError } from "../errors.js";
import {
  type AttachRequestSchema,
  type AttachResponse,
  type AttachResponseSchema,
  type HostHelloSchema,
  HostService,
} from "../generated/wakeline/v1/host_service_pb.js";
import type { HostOptions, Logger } from "../options.js";
import * as read from "../read.js";
import { bounded, Retries, Stream } from "../streams.js";
import { untilAborted } from "../waiting.js";
import { duration } from "../write.js";
import { Dispatcher } from "./dispatcher.js";
import type { Host } from "./host.js";
import { Ledger } from "./ledger.js";
import { IN_WAKELINE, type LedgerStore } from "./ledger-store.js";
import { Outbox } from "./outbox.js";
import { Worker } from "./worker.js";

const SERVICE = "the dispatcher";
const LEAVING_MS = 10_000;

type Hello = MessageInitShape<typeof HostHelloSchema>;
type AttachStream = Stream<typeof AttachRequestSchema, typeof AttachResponseSchema>;

export async function attach(
  endpoint: Endpoint,
  who: { host: string; runtimeId?: string },
  host: Host,
  options: HostOptions,
  logger: Logger,
): Promise<void> {
  if (typeof host?.start !== "function") throw new TypeError("the host has no `start` method");
  if (options?.ledger !== null && !options?.ledger) {
    throw new TypeError("give the host a `ledger`: IN_WAKELINE, a store, a file, or null for one in memory");
  }
  const { concurrency = 64, startDeadlineMs = 300_000, runsTurns = false, drainDeadlineMs = 20_000 } = options;
  if (runsTurns && !host.follow) throw new TypeError("a host that `runsTurns` needs a `follow` method");
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > 1024) {
    throw new RangeError(`concurrency is ${concurrency}; it must be from 1 to 1,024`);
  }
  const hello = {
    host: who.host,
    runtimeId: who.runtimeId,
    adapter: options.adapter ?? "typescript-sdk",
    capabilityRevision: options.capabilityRevision,
    gatheringWindow: duration(options.gatheringWindowMs),
    showsNotices: options.showsNotices,
    asksToBegin: options.ledger === IN_WAKELINE,
    runsTurns,
    unsupported: bounded(options.unsupported ?? ""),
  };
  const shared = typeof options.ledger === "string" ? undefined : (options.ledger ?? undefined);
  const sharedId = typeof shared === "object" ? await idOf(shared) : undefined;
  const ledger = await Ledger.open(typeof options.ledger === "string" ? options.ledger : null, logger);
  const ids = { host: who.host, ledgerId: sharedId ?? ledger.id, replicaId: ledger.id };
  const [outbox, dispatcher] = [new Outbox(concurrency, runsTurns), new Dispatcher(endpoint, ids, logger)];
  const worker = new Worker(host, outbox, { ledger, shared, dispatcher, startMs: startDeadlineMs, runsTurns, logger });
  const attachment = new Attachment(endpoint, { ...hello, ...ids }, outbox, worker);
  const leave = async (): Promise<void> => {
    if (runsTurns) await outbox.drain(drainDeadlineMs);
    outbox.leave();
  };
  try {
    const serving = Promise.race([attachment.run(logger), attachment.left(), worker.failure]);
    await untilAborted(serving, options.signal, leave, LEAVING_MS);
  } finally {
    attachment.end();
    worker.end();
    await ledger.close();
  }
}

async function idOf(store: LedgerStore): Promise<string> {
  try {
    return await store.id();
  } catch (cause) {
    throw new LedgerError(`cannot use the ledger in the host's database: ${describe(cause)}`, { cause });
  }
}

class Attachment {
  #stream?: AttachStream;
  #isAttached = false;
  #hasEnded = false;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly hello: Hello,
    private readonly outbox: Outbox,
    private readonly worker: Worker,
  ) {}

  /** While there is a stream, the dispatcher ends it, once it has every answer. */
  async left(): Promise<void> {
    await this.outbox.changes.until(() => this.outbox.mayLeave() && !this.#isAttached);
  }

  end(): void {
    this.#hasEnded = true;
    this.#stream?.close();
    this.outbox.changes.notify();
  }

  /** Rejects if trying again could not help. */
  async run(logger: Logger): Promise<void> {
    const retries = new Retries(SERVICE, logger);
    while (!this.#hasEnded) {
      const stream = (this.#stream = new Stream(this.endpoint, HostService.method.attach, SERVICE));
      try {
        const first = await stream.greet({ hello: this.hello });
        const heartbeatMs = read.milliseconds(read.required(first.welcome?.heartbeatInterval));
        retries.welcomed();
        this.#isAttached = true;
        this.outbox.newStream();
        this.worker.follower.newStream();
        await Promise.all([
          this.#receive(stream, first, 3 * heartbeatMs),
          this.#send(stream, heartbeatMs),
        ]);
      } catch (error) {
        if (!this.#hasEnded) retries.survive(error, this.endpoint);
      } finally {
        stream.close();
        this.#isAttached = false;
        this.outbox.changes.notify();
      }
      await this.outbox.changes.until(() => this.#hasEnded, retries.nextPauseMs());
    }
  }

  async #receive(stream: AttachStream, first: AttachResponse, patienceMs: number): Promise<void> {
    let response: AttachResponse | undefined = first;
    while (response && !this.#hasEnded) {
      for (const offer of response.offers) this.worker.offer(read.wake(offer));
      for (const query of response.queries) this.worker.query(read.delivery(query));
      for (const turn of response.openTurns) this.worker.follow(read.delivery(turn));
      response = await stream.receive(patienceMs);
    }
    this.outbox.changes.notify();
  }

  async #send(stream: AttachStream, heartbeatMs: number): Promise<void> {
    const { outbox } = this;
    let nextBeat = performance.now() + heartbeatMs;
    for (;;) {
      const hasNews = await outbox.changes.until(
        () => outbox.hasNews || !stream.isOpen,
        nextBeat - performance.now(),
      );
      if (!stream.isOpen) return;
      const isHeartbeat = !hasNews || performance.now() >= nextBeat;
      if (isHeartbeat) nextBeat = performance.now() + heartbeatMs;
      await stream.send(outbox.take(isHeartbeat));
    }
  }
}
