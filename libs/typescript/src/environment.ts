// Finding a deployment the way the `wakeline` command does.

import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { promisify } from "node:util";

import { describe, SettingsError } from "./errors.js";
import type { ClientOptions } from "./options.js";

/** From `wakeline up --json`. */
interface Stack {
  /** Absent if the command is an older one than this SDK. */
  socket_url?: string | null;
  grpc_url: string;
  token_file: string;
}

export async function settings(): Promise<ClientOptions> {
  const setting = (name: string): string | undefined =>
    process.env[`WAKELINE_${name}`]?.trim() || undefined;
  const [url, token, tokenFile] = [setting("URL"), setting("TOKEN"), setting("TOKEN_FILE")];
  if (!url) return localStack();
  if (!token && !tokenFile) {
    throw new SettingsError("WAKELINE_URL is set, so set WAKELINE_TOKEN or WAKELINE_TOKEN_FILE too");
  }
  return {
    url,
    token,
    tokenFile,
    dispatcherUrl: setting("DISPATCHER_URL"),
    sessionHealthUrl: setting("SESSION_HEALTH_URL"),
    tlsCa: setting("TLS_CA"),
    tlsCert: setting("TLS_CERT"),
    tlsKey: setting("TLS_KEY"),
  };
}

/** An environment in which the command uses the deployment that these settings name. */
export function variables(given: ClientOptions, base: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const remote: Partial<ClientOptions> = given.url.startsWith("unix:") ? {} : given;
  return {
    ...base,
    WAKELINE_URL: remote.url,
    WAKELINE_TOKEN: remote.token,
    WAKELINE_TOKEN_FILE: remote.tokenFile && resolve(remote.tokenFile),
    WAKELINE_DISPATCHER_URL: remote.dispatcherUrl,
    WAKELINE_SESSION_HEALTH_URL: remote.sessionHealthUrl,
    WAKELINE_TLS_CA: remote.tlsCa && resolve(remote.tlsCa),
    WAKELINE_TLS_CERT: remote.tlsCert && resolve(remote.tlsCert),
    WAKELINE_TLS_KEY: remote.tlsKey && resolve(remote.tlsKey),
  };
}

async function localStack(): Promise<ClientOptions> {
  try {
    const { stdout } = await promisify(execFile)("wakeline", ["up", "--json"]);
    const stack = JSON.parse(stdout) as Stack;
    // Unlike the port, the socket cannot pass to another program while the stack is down.
    if (stack.socket_url) return { url: stack.socket_url, token: "" };
    return { url: stack.grpc_url, token: await readFile(stack.token_file, "utf8") };
  } catch (cause) {
    const complaint = (cause as { stderr?: string }).stderr?.trim();
    throw new SettingsError(
      complaint
        ? `\`wakeline up\` failed: ${complaint}`
        : `cannot use the local stack (${describe(cause)}); ` +
            "install `wakeline`, or set WAKELINE_URL and WAKELINE_TOKEN",
      { cause },
    );
  }
}
