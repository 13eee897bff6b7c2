// The token and the TLS files, which are read again when they change.

import { readFileSync } from "node:fs";
import { resolve } from "node:path";

import { type ChannelCredentials, credentials } from "@grpc/grpc-js";

import { describe, SettingsError } from "./errors.js";
import type { ClientOptions, Logger } from "./options.js";

function read(file: string): string {
  try {
    return new TextDecoder().decode(readFileSync(file));
  } catch (cause) {
    throw new SettingsError(`cannot read ${file}: ${describe(cause)}`, { cause });
  }
}

export class Token {
  readonly file?: string;
  #last: string;

  constructor({ token, tokenFile }: ClientOptions) {
    this.file = !token && tokenFile ? resolve(tokenFile) : undefined;
    this.#last = this.file ? tokenIn(this.file) : checked(token?.trim() ?? "");
  }

  current(): string {
    try {
      if (this.file) this.#last = tokenIn(this.file);
    } catch {
      // A file may be caught while it is being replaced, so one that cannot be used changes nothing.
    }
    return this.#last;
  }
}

function tokenIn(file: string): string {
  const lines = read(file).split(/[\r\n]/).map((line) => line.trim());
  const token = lines.find((line) => line && !line.startsWith("#"));
  if (!token) throw new SettingsError(`${file} holds no token`);
  return checked(token);
}

function checked(token: string): string {
  if (!/^[ -~]*$/.test(token)) throw new SettingsError("the token must be one line of ASCII");
  return token;
}

export class Tls {
  readonly #files: (string | undefined)[];
  readonly #logger: Logger;
  #pems = "";
  #complaint = "";
  #credentials: ChannelCredentials;

  constructor({ tlsCa, tlsCert, tlsKey, logger }: ClientOptions) {
    if (!tlsCert !== !tlsKey) {
      throw new SettingsError("a TLS certificate and its key must be given together");
    }
    this.#files = [tlsCa, tlsKey, tlsCert].map((file) => file && resolve(file));
    this.#logger = logger ?? console;
    this.#credentials = this.#from(this.#files.map(pem));
  }

  /** The same object until the files change. Files that cannot be used change nothing. */
  current(): ChannelCredentials {
    try {
      const pems = this.#files.map(pem);
      if (pems.join() !== this.#pems) this.#credentials = this.#from(pems);
    } catch (error) {
      if (describe(error) !== this.#complaint) this.#logger.warn("keeping the earlier TLS files", error);
      this.#complaint = describe(error);
    }
    return this.#credentials;
  }

  #from(pems: string[]): ChannelCredentials {
    this.#pems = pems.join();
    const [ca, key, cert] = pems.map((text) => (text ? Buffer.from(text) : null));
    try {
      return credentials.createSsl(ca, key, cert);
    } catch (cause) {
      throw new SettingsError(`cannot set up TLS: ${describe(cause)}`, { cause });
    }
  }
}

function pem(file?: string): string {
  const text = file ? read(file) : "";
  if (file && !text.includes("-----END ")) throw new SettingsError(`${file} is not in PEM form`);
  return text;
}
