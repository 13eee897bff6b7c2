// One service's address, and what every call to it carries.

import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";

import {
  create,
  type DescMessage,
  type DescMethod,
  type DescMethodClientStreaming,
  type DescMethodStreaming,
  type DescMethodUnary,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { type ChannelCredentials, Client, credentials, Metadata, type ServiceError } from "@grpc/grpc-js";

import { Tls, Token } from "./credentials.js";
import { type CallError, SettingsError } from "./errors.js";
import type { ClientOptions } from "./options.js";
import { shortName } from "./socket.js";
import { callError } from "./status.js";
import { headers } from "./trace.js";

const GRACE_MS = 120_000;

const CHANNEL_OPTIONS = {
  "grpc.keepalive_time_ms": 20_000,
  "grpc.keepalive_timeout_ms": 20_000,
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 2_000,
  // A proxy that is meant for the model's API must not get the token of a local stack.
  "grpc.enable_http_proxy": 0,
  // A new channel must not share a connection that is dead and still looks alive.
  "grpc.use_local_subchannel_pool": 1,
};

export class Endpoint {
  readonly #target: string;
  readonly #token: Token;
  readonly #tls?: Tls;
  #shared?: Client;
  #sharedWith?: ChannelCredentials;

  constructor(url: string, options: ClientOptions) {
    const parsed = URL.canParse(url) ? new URL(url) : undefined;
    const socket = url.startsWith("unix:") ? url.slice("unix:".length) : "";
    if (!parsed || !(socket || ["http:", "https:"].includes(parsed.protocol))) {
      throw new SettingsError(`"${url}" is not a URL such as http://host:7430`);
    }
    const isSecure = parsed.protocol === "https:";
    if (!isSecure && (options.tlsCa || options.tlsCert || options.tlsKey)) {
      throw new SettingsError(`TLS files are given, so ${url} must start with https://`);
    }
    this.#token = new Token(options);
    // A local stack's socket asks its owner for no token.
    if (!this.#token.current() && !socket) throw new SettingsError("a token is required");
    this.#target = socket
      ? `unix:${shortName(socket)}`
      : `dns:${parsed.hostname}:${parsed.port || (isSecure ? 443 : 80)}`;
    this.#tls = isSecure ? new Tls(options) : undefined;
  }

  /** Whether a stream, or a call that serves one, would only be refused again. */
  isFinal({ code }: CallError): boolean {
    if (code === "UNAUTHENTICATED") return !this.#token.file;
    return code === "PERMISSION_DENIED" || code === "INVALID_ARGUMENT";
  }

  newChannel(): Client {
    return new Client(this.#target, this.#tls?.current() ?? credentials.createInsecure(), CHANNEL_OPTIONS);
  }

  #channel(): Client {
    const current = this.#tls?.current();
    if (current !== this.#sharedWith) {
      // Not at once, which would fail the calls that are still waiting for its connection.
      const retired = this.#shared;
      setTimeout(() => retired?.close(), GRACE_MS).unref();
      [this.#shared, this.#sharedWith] = [undefined, current];
    }
    return (this.#shared ??= this.newChannel());
  }

  metadata(): Metadata {
    const [metadata, token] = [new Metadata(), this.#token.current()];
    for (const [name, value] of Object.entries(headers())) metadata.set(name, value);
    if (token) metadata.set("authorization", `Bearer ${token}`);
    return metadata;
  }

  async call<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageInitShape<I>,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<MessageShape<O>> {
    signal?.throwIfAborted();
    const channel = this.#channel();
    return new Promise((resolve, reject) => {
      const cancel = (): void => call.cancel();
      const call = channel.makeUnaryRequest(
        path(method),
        (bytes: Buffer) => bytes,
        (bytes) => fromBinary(method.output, bytes),
        encode(method.input, request),
        this.metadata(),
        { deadline: Date.now() + timeoutMs },
        (error, response) => {
          signal?.removeEventListener("abort", cancel);
          if (error) reject(signal?.aborted ? signal.reason : callError(error));
          else resolve(response as MessageShape<O>);
        },
      );
      signal?.addEventListener("abort", cancel);
    });
  }

  /** Streams requests to a method that has one response. */
  async send<I extends DescMessage, O extends DescMessage>(
    method: DescMethodClientStreaming<I, O>,
    requests: MessageInitShape<I>[],
    timeoutMs: number,
  ): Promise<MessageShape<O>> {
    const encoded = requests.map((request) => encode(method.input, request));
    const channel = this.#channel();
    return new Promise((resolve, reject) => {
      const call = channel.makeClientStreamRequest(
        path(method),
        (bytes: Buffer) => bytes,
        (bytes) => fromBinary(method.output, bytes),
        this.metadata(),
        { deadline: Date.now() + timeoutMs },
        (error, response) => {
          if (error) reject(callError(error));
          else resolve(response as MessageShape<O>);
        },
      );
      for (const request of encoded) call.write(request);
      call.end();
    });
  }

  /** Any method that streams. Leaving the loop ends the call. */
  async *stream<I extends DescMessage, O extends DescMessage>(
    method: DescMethodStreaming<I, O>,
    requests: Iterable<MessageInitShape<I>> | AsyncIterable<MessageInitShape<I>>,
  ): AsyncGenerator<MessageShape<O>> {
    const call = this.#channel().makeBidiStreamRequest(
      path(method),
      (bytes: Buffer) => bytes,
      (bytes) => fromBinary(method.output, bytes),
      this.metadata(),
    );
    async function* encoded(): AsyncGenerator<Buffer> {
      for await (const request of requests) yield encode(method.input, request);
    }
    // Its failure also ends the responses, with the same error.
    pipeline(encoded, call as Writable).catch(() => {});
    try {
      yield* call as AsyncIterable<MessageShape<O>>;
    } catch (error) {
      throw (error as Partial<ServiceError>).metadata ? callError(error as ServiceError) : error;
    } finally {
      call.on("error", () => {}).cancel();
    }
  }

  close(): void {
    this.#shared?.close();
    this.#shared = undefined;
  }
}

export function path(method: Pick<DescMethod, "parent" | "name">): string {
  return `/${method.parent.typeName}/${method.name}`;
}

/** Before the call, so that a bad value throws, and is not taken for a failure of the service. */
export function encode<I extends DescMessage>(schema: I, fields: MessageInitShape<I>): Buffer {
  return Buffer.from(toBinary(schema, create(schema, fields)));
}
