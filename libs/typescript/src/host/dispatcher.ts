// The two calls that a host makes beside its stream. Each is sent until it has an answer.

import { setTimeout as sleep } from "node:timers/promises";

import type { Endpoint } from "../endpoint.js";
import { CallError } from "../errors.js";
import { HostService, type Leave } from "../generated/wakeline/v1/host_service_pb.js";
import type { Logger } from "../options.js";
import { milliseconds, required } from "../read.js";
import { Retries, WELCOME_MS } from "../streams.js";
import { Lanes } from "../waiting.js";

const { beginDelivery, holdTurn } = HostService.method;
/** With more, answers could all come too late to be believed, and be asked for again for ever. */
const HOLDS_AT_ONCE = 16;

interface Held {
  term: number;
  over: boolean;
}

export class Dispatcher {
  readonly #holds = new Lanes(HOLDS_AT_ONCE);

  constructor(
    private readonly endpoint: Endpoint,
    readonly who: { host: string; ledgerId: string; replicaId: string },
    readonly logger: Logger,
  ) {}

  async begin(deliveryId: string, signal: AbortSignal): Promise<Leave> {
    const request = { ...this.who, deliveryId };
    return (await this.#insist(() => this.endpoint.call(beginDelivery, request, WELCOME_MS, signal), signal)).leave;
  }

  /**
   * The term is zero if another replica owns the turn. Nothing if the database has lost the delivery:
   * nobody else has its turn then.
   */
  hold(deliveryId: string, signal: AbortSignal): Promise<Held | undefined> {
    return this.#holds.run(() => this.#hold(deliveryId, signal));
  }

  async #hold(deliveryId: string, signal: AbortSignal): Promise<Held | undefined> {
    const request = { ...this.who, deliveryId };
    try {
      for (;;) {
        signal.throwIfAborted();
        const askedAt = performance.now();
        const held = await this.#insist(() => this.endpoint.call(holdTurn, request, WELCOME_MS, signal), signal);
        // A later answer may be from before another replica took the turn.
        if (performance.now() - askedAt < milliseconds(required(held.lease)) / 2) return held;
      }
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof CallError && error.code === "NOT_FOUND") return undefined;
      this.logger.warn(`wakeline: cannot learn whose turn ${deliveryId} is:`, error);
      return { term: 0, over: false };
    }
  }

  async #insist<T>(call: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const retries = new Retries("the dispatcher", this.logger);
    for (;;) {
      try {
        return await call();
      } catch (error) {
        // Giving up would strand a turn, so only what ends the stream too is final.
        if (!(error instanceof CallError) || this.endpoint.isFinal(error) || error.code === "NOT_FOUND") throw error;
      }
      await sleep(retries.nextPauseMs(), undefined, { signal });
    }
  }
}
