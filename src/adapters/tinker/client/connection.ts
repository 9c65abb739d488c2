import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { errors } from "undici";
import type { z } from "zod";
import { type ErrorCode, messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { EnvVars } from "../../../domain/operations/access/environment.ts";
import { HttpClient } from "../../shared/http-client.ts";
import { REPLIES, type TinkerRequestBody, type TinkerRoute } from "../wire/messages.ts";
import { PROTOBUF } from "../wire/protobuf.ts";
import { TinkerCredentials } from "./credentials.ts";
import { TinkerResponse } from "./response.ts";
import { INTERACTIVE_ATTEMPTS, isTransient, LONG_RUN_ATTEMPTS, RequestRetries } from "./retries.ts";

export interface TinkerSettings {
  /** The provider's name in the config, for messages. */
  readonly name: string;
  readonly baseUrl: string;
  /** The name and value of the environment variable that should hold the API key. */
  readonly apiKey?: { readonly variable: string; readonly value: string | undefined };
  /** Sent as `sdk_version`. The hosted service refuses versions that it considers too old. */
  readonly protocolVersion: string;
  /** The environment, for its proxy variables. */
  readonly env?: EnvVars;
  readonly warn: (message: string) => void;
  /** Replaces the sleep between attempts, for tests. */
  readonly wait?: (ms: number, signal?: AbortSignal) => Promise<void>;
}

export interface TinkerCallOptions {
  /** Without a method, a request with a body is a POST, and any other is a GET. */
  readonly method?: "DELETE";
  /** Bytes are sent as protobuf, and anything else as JSON. */
  readonly body?: object;
  readonly headers?: Readonly<Record<string, string | undefined>>;
  readonly followRedirects?: boolean;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  readonly attempts?: number;
  /** Statuses from 300 up to return instead of throwing. If 408 is listed, a timeout is returned as a 408. */
  readonly expect?: readonly number[];
}

export type TinkerServerConfig = z.output<typeof REPLIES.clientConfig>;

const TIMEOUT_MS = 60_000;
export const REDIRECTS = [301, 302, 303, 307, 308];

const ERROR_CODES: Readonly<Record<number, ErrorCode>> = {
  402: "forbidden",
  403: "forbidden",
  404: "not_found",
  410: "not_found",
  413: "too_large",
};

/** Sends requests to one Tinker server, with credentials and retries. A retry repeats the request byte for byte. */
export class TinkerConnection {
  readonly wait: (ms: number, signal?: AbortSignal) => Promise<void>;
  private readonly http: HttpClient;
  private readonly credentials: TinkerCredentials;
  private readonly closing = new AbortController();
  private config: Promise<TinkerServerConfig> | undefined;
  private pausedUntil = 0;

  constructor(readonly settings: TinkerSettings) {
    this.http = new HttpClient(settings.env ?? {});
    this.credentials = new TinkerCredentials(settings.apiKey?.value?.trim() || undefined);
    this.wait = settings.wait ?? abortableSleep;
  }

  /** Fetches the server's config, once. Call this first, since the config says how to authorise other requests. */
  handshake(): Promise<TinkerServerConfig> {
    this.config ??= this.fetchConfig().catch((error) => {
      this.config = undefined;
      throw error;
    });
    return this.config;
  }

  post<R extends TinkerRoute>(
    route: R,
    body: TinkerRequestBody<R>,
    options?: TinkerCallOptions,
  ): Promise<TinkerResponse> {
    const type = route === "asample" ? "sample" : route;
    return this.call(route, { ...options, body: TYPED_ROUTES.has(route) ? { ...body, type } : body });
  }

  async call(route: string, options: TinkerCallOptions = {}): Promise<TinkerResponse> {
    const expect = [...(options.expect ?? []), 401];
    for (let renewed = false; ; renewed = true) {
      const credential = await this.credentials.current();
      const answer = await this.sendAuthorised(route, credential, { ...options, expect });
      if (answer.status !== 401) return answer;
      if (renewed || !this.credentials.discard(credential)) throw this.errorFromResponse(answer);
    }
  }

  /** Downloads from a signed URL. No credentials are sent, since the URL may be on any host. */
  async download(address: string, signal?: AbortSignal): Promise<Buffer> {
    const base = this.urlOf("").href;
    if (!URL.canParse(address, base)) throw this.badDownloadUrl();
    const options = { signal, followRedirects: true, expect: REDIRECTS, headers: { accept: "*/*" } };
    const response = await this.sendWithRetries(new URL(address, base), options);
    if (response.status >= 300) throw this.badDownloadUrl();
    return response.bytes;
  }

  failure(code: ErrorCode, what: string): TunesmithError {
    return new TunesmithError(code, `The back end "${this.settings.name}" ${this.credentials.redact(what)}`);
  }

  warn(what: string): void {
    this.settings.warn(`The back end "${this.settings.name}" ${this.credentials.redact(what)}`);
  }

  async close(): Promise<void> {
    this.closing.abort(this.failure("server_unreachable", "has been closed."));
    await this.http.close();
  }

  private async fetchConfig(): Promise<TinkerServerConfig> {
    const { apiKey, protocolVersion } = this.settings;
    const { key } = this.credentials;
    if (apiKey && !/^[!-~]+$/.test(key ?? "")) {
      throw this.failure("invalid_config", `needs a key. Set ${apiKey.variable} in the environment or in .env.`);
    }
    const body = { sdk_version: protocolVersion } satisfies TinkerRequestBody<"client/config">;
    const answer = await this.sendAuthorised("client/config", key, {
      body,
      attempts: INTERACTIVE_ATTEMPTS,
      expect: [404],
    });
    if (answer.status === 404) {
      throw this.failure("server_unreachable", "is not a Tinker server. Its base_url should end before /api/v1.");
    }
    const config = answer.as(REPLIES.clientConfig);
    if (config.pjwt_auth_enabled) {
      this.credentials.useTokens(
        async () => (await this.sendAuthorised("auth/token", key, { body: {} })).as(REPLIES.token).jwt,
      );
    }
    return config;
  }

  private sendAuthorised(
    route: string,
    credential: string | undefined,
    options: TinkerCallOptions,
  ): Promise<TinkerResponse> {
    const headers = { ...options.headers, "x-api-key": credential, "x-idempotency-key": options.body && randomUUID() };
    return this.sendWithRetries(this.urlOf(route), { ...options, headers });
  }

  private async sendWithRetries(
    url: URL,
    { attempts = LONG_RUN_ATTEMPTS, expect = [], ...request }: TinkerCallOptions,
  ): Promise<TinkerResponse> {
    const signal = anyOf(this.closing.signal, request.signal);
    const retries = new RequestRetries(attempts);
    // After a 429, new requests wait too, except for those with a single attempt, such as heartbeats.
    const pause = this.pausedUntil - performance.now();
    if (pause > 0 && attempts > 1) await this.wait(pause, signal);
    for (let first = true; ; first = false) {
      const outcome: unknown = await this.sendOnce(url, { ...request, signal }).catch((e) => e);
      signal.throwIfAborted();
      if (outcome instanceof TunesmithError) throw outcome;
      if (request.followRedirects && isBadRedirect(outcome)) throw this.badDownloadUrl();
      if (outcome instanceof errors.HeadersTimeoutError && expect.includes(408))
        return new TinkerResponse(408, {}, Buffer.of());
      const answer = outcome instanceof TinkerResponse ? outcome : undefined;
      if (answer && (answer.status < 300 || expect.includes(answer.status))) return answer;

      const delay = retries.delayAfter(answer);
      if (delay === undefined)
        throw answer && !isTransient(answer) ? this.errorFromResponse(answer) : this.unreachable(outcome);
      if (answer?.status === 429) this.pausedUntil = performance.now() + delay;
      else if (first) this.warn(`failed a request (${this.reasonOf(outcome)}). Trying again.`);
      await this.wait(delay, signal);
    }
  }

  private async sendOnce(url: URL, options: TinkerCallOptions): Promise<TinkerResponse> {
    const { method, body, headers, timeoutMs = TIMEOUT_MS, ...rest } = options;
    const isBytes = body instanceof Uint8Array;
    const contentType = body && (isBytes ? PROTOBUF : "application/json");
    const response = await this.http.request(url, {
      ...rest,
      method: method ?? (body ? "POST" : "GET"),
      body: isBytes ? body : JSON.stringify(body),
      headers: { accept: "application/json", "content-type": contentType, ...headers },
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
    });
    return new TinkerResponse(response.statusCode, response.headers, Buffer.from(await response.body.arrayBuffer()));
  }

  private badDownloadUrl(): TunesmithError {
    return this.failure("server_unreachable", "gave a download URL that is invalid, or that redirects without end.");
  }

  private errorFromResponse(answer: TinkerResponse): TunesmithError {
    if (REDIRECTS.includes(answer.status)) {
      return this.failure("server_unreachable", "redirects its API. Set base_url to the final address.");
    }
    const reason = this.reasonOf(answer);
    if (answer.status !== 401)
      return this.failure(ERROR_CODES[answer.status] ?? "invalid_request", `refused: ${reason}`);
    // The code is not `unauthorized`, which would tell tunesmith's own caller that their tunesmith key is wrong.
    const variable = this.settings.apiKey?.variable;
    const what = variable ? `did not accept the key in ${variable}` : "needs a key. Name its variable in api_key_env";
    return this.failure("invalid_config", `${what}. It said: "${reason}"`);
  }

  private unreachable(outcome: unknown): TunesmithError {
    const what = `at ${this.settings.baseUrl} is not answering (${this.reasonOf(outcome)}). Check base_url and the server.`;
    return this.failure("server_unreachable", what);
  }

  private reasonOf(outcome: unknown): string {
    return outcome instanceof TinkerResponse ? outcome.detail(this.credentials.redact) : messageOf(outcome);
  }

  private urlOf(route: string): URL {
    return new URL(`${this.settings.baseUrl.replace(/\/+$/, "")}/api/v1/${route}`);
  }
}

/** The routes whose request body must have a `type` field. */
const TYPED_ROUTES: ReadonlySet<TinkerRoute> = new Set([
  "create_session",
  "session_heartbeat",
  "create_model",
  "optim_step",
  "save_weights",
  "save_weights_for_sampler",
  "save_weights_external",
  "load_weights",
  "create_sampling_session",
  "asample",
]);

/** Whether undici stopped at a loop of redirects, or at a `Location` that is not a URL. */
function isBadRedirect(error: unknown): boolean {
  return error instanceof errors.InvalidArgumentError || (error as NodeJS.ErrnoException).code === "ERR_INVALID_URL";
}

function anyOf(...signals: (AbortSignal | undefined)[]): AbortSignal {
  return AbortSignal.any(signals.filter((signal) => signal !== undefined));
}

async function abortableSleep(ms: number, signal?: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}
