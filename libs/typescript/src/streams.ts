// What a host's and a runtime's streams share.

import {
  type DescMessage,
  type DescMethodBiDiStreaming,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
} from "@bufbuild/protobuf";
import type { Client, ClientDuplexStream, ServiceError } from "@grpc/grpc-js";

import { encode, type Endpoint, path } from "./endpoint.js";
import { CallError, SettingsError } from "./errors.js";
import type { Logger } from "./options.js";
import { callError } from "./status.js";
import { Changes } from "./waiting.js";

export const WELCOME_MS = 10_000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2_000;
const DETAIL_BYTES = 2048;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** One call in both directions, on a connection of its own. */
export class Stream<I extends DescMessage, O extends DescMessage> {
  readonly #channel: Client;
  readonly #call: ClientDuplexStream<Buffer, MessageShape<O>>;
  readonly #changes = new Changes();
  readonly #responses: MessageShape<O>[] = [];
  #failure?: CallError;
  #isOpen = true;

  constructor(
    endpoint: Endpoint,
    private readonly method: DescMethodBiDiStreaming<I, O>,
    private readonly service: string,
  ) {
    this.#channel = endpoint.newChannel();
    this.#call = this.#channel.makeBidiStreamRequest(
      path(method),
      (bytes: Buffer) => bytes,
      (bytes) => fromBinary(method.output, bytes),
      endpoint.metadata(),
    );
    this.#call.on("data", (response: MessageShape<O>) => {
      this.#responses.push(response);
      this.#changes.notify();
    });
    this.#call.on("error", (error: ServiceError) => {
      if (this.#isOpen) this.#failure = callError(error);
      this.close();
    });
    this.#call.on("end", () => this.close());
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  /** Drops the request if the stream has ended, since `receive` learns why. */
  async send(request: MessageInitShape<I>): Promise<void> {
    if (!this.#isOpen) return;
    let isWritten = false;
    this.#call.write(encode(this.method.input, request), () => {
      isWritten = true;
      this.#changes.notify();
    });
    await this.#changes.until(() => isWritten || !this.#isOpen);
  }

  /** The next response, or nothing at the end. */
  async receive(ms: number): Promise<MessageShape<O> | undefined> {
    if (!(await this.#changes.until(() => this.#responses.length > 0 || !this.#isOpen, ms))) {
      throw new CallError(`cannot reach Wakeline: ${this.service} has gone silent`, "UNAVAILABLE");
    }
    if (this.#failure && !this.#responses.length) throw this.#failure;
    return this.#responses.shift();
  }

  /** Sends the first request, and returns the first response. */
  async greet(hello: MessageInitShape<I>): Promise<MessageShape<O>> {
    const [first] = await Promise.all([this.receive(WELCOME_MS), this.send(hello)]);
    if (!first) throw new CallError(`${this.service} sent no welcome`, "UNAVAILABLE");
    return first;
  }

  close(): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#call.cancel();
    this.#channel.close();
    this.#changes.notify();
  }
}

/** Decides whether a broken stream is tried again, and when. */
export class Retries {
  wasWelcomed = false;
  #pauseMs = FIRST_PAUSE_MS;
  #complaint = "";

  constructor(
    private readonly service: string,
    private readonly logger: Logger,
  ) {}

  welcomed(): void {
    [this.#pauseMs, this.#complaint, this.wasWelcomed] = [FIRST_PAUSE_MS, "", true];
  }

  /** Throws if trying again could not help. */
  survive(error: unknown, endpoint: Endpoint): void {
    if (!(error instanceof CallError)) throw error;
    if (endpoint.isFinal(error) || error.reason === "RUNTIME_REPLACED") throw error;
    // An ingress says this too, while it has no route to a service that is restarting.
    if (error.code === "UNIMPLEMENTED" && !this.wasWelcomed) {
      throw new SettingsError(`that address is not ${this.service}'s; set ${this.service}'s URL`);
    }
    if (error.code !== this.#complaint) {
      this.#complaint = error.code;
      this.logger.warn(`wakeline: not connected to ${this.service}; trying again: ${error.message}`);
    }
  }

  nextPauseMs(): number {
    const pause = this.#pauseMs * (1 + Math.random());
    this.#pauseMs = Math.min(this.#pauseMs * 2, LONGEST_PAUSE_MS);
    return pause;
  }
}

/** The start of a text that fits in this many bytes. */
export function head(text: string, bytes: number): string {
  const room = new Uint8Array(bytes);
  return decoder.decode(room.subarray(0, encoder.encodeInto(text, room).written));
}

/**
 * Keeps a user's words from outgrowing a message. The service redacts them, so the cut falls between
 * words: half a secret would not be recognised.
 */
export function bounded(text: string): string {
  const start = head(text, DETAIL_BYTES);
  return start.length === text.length ? start : `${/^(.*)\s/s.exec(start)?.[1] ?? ""} …`;
}
