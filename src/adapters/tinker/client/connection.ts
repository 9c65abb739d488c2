import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { errors } from "undici";
import type { z } from "zod";
import { type ErrorCode, messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { Proxies } from "../../../domain/operations/access/proxies.ts";
import { REPLIES, type RequestBody, type TinkerRoute } from "../wire/messages.ts";
import { Credentials } from "./credentials.ts";
import { Http, type HttpRequest, TinkerResponse } from "./response.ts";
import { INTERACTIVE_ATTEMPTS, isTransient, LONG_RUN_ATTEMPTS, RequestRetries } from "./retries.ts";

export interface TinkerSettings {
  /** The provider's name in the config, for messages. */
  readonly name: string;
  readonly baseUrl: string;
  /** The variable that should hold the key, and what it holds. */
  readonly apiKey?: { readonly variable: string; readonly value: string | undefined };
  /** Reported as `sdk_version`. The hosted service turns away versions that it thinks too old. */
  readonly protocolVersion: string;
  readonly proxies?: Proxies;
  readonly warn: (message: string) => void;
  /** Waits between attempts. */
  readonly wait?: (ms: number, signal?: AbortSignal) => Promise<void>;
}

export interface TinkerCallOptions extends Partial<HttpRequest> {
  readonly attempts?: number;
  /** Statuses from 300 up that the caller deals with. A reply that is too long in coming counts as 408. */
  readonly expect?: readonly number[];
}

export type TinkerServerConfig = z.output<typeof REPLIES.clientConfig>;

const TIMEOUT_MS = 60_000;
const MAX_REDIRECTS = 5;
export const REDIRECTS = [301, 302, 303, 307, 308];

const CODES: Readonly<Record<number, ErrorCode>> = {
  402: "forbidden",
  403: "forbidden",
  404: "not_found",
  410: "not_found",
  413: "too_large",
};

/** Requests to one Tinker server, with credentials and retries. A retry repeats the request byte for byte. */
export class TinkerConnection {
  readonly wait: (ms: number, signal?: AbortSignal) => Promise<void>;
  private readonly http: Http;
  private readonly credentials: Credentials;
  private readonly closing = new AbortController();
  private config: Promise<TinkerServerConfig> | undefined;
  private pausedUntil = 0;

  constructor(readonly settings: TinkerSettings) {
    this.http = new Http(settings.proxies);
    this.credentials = new Credentials(settings.apiKey?.value?.trim() || undefined);
    this.wait = settings.wait ?? abortableSleep;
  }

  /** Comes before any other request, since it settles how they are authorised. Asked once. */
  handshake(): Promise<TinkerServerConfig> {
    this.config ??= this.fetchConfig().catch((error) => {
      this.config = undefined;
      throw error;
    });
    return this.config;
  }

  post<R extends TinkerRoute>(route: R, body: RequestBody<R>, options?: TinkerCallOptions): Promise<TinkerResponse> {
    const type = route === "asample" ? "sample" : route;
    return this.call(route, { ...options, body: TYPED_ROUTES.has(route) ? { ...body, type } : body });
  }

  async call(route: string, options: TinkerCallOptions = {}): Promise<TinkerResponse> {
    const expect = [...(options.expect ?? []), 401];
    for (let renewed = false; ; renewed = true) {
      const credential = await this.credentials.current();
      const answer = await this.authorised(route, credential, { ...options, expect });
      if (answer.status !== 401) return answer;
      if (renewed || !this.credentials.discard(credential)) throw this.refusal(answer);
    }
  }

  /** An archive's URL authorises itself, and may be on any host, so no credentials go with it. */
  async download(address: string, signal?: AbortSignal): Promise<Buffer> {
    let url = this.urlOf("");
    let next = address;
    for (let hop = 0; hop <= MAX_REDIRECTS && URL.canParse(next, url.href); hop++) {
      url = new URL(next, url);
      const answer = await this.persist(url, { signal, expect: REDIRECTS, headers: { accept: "*/*" } });
      if (!answer.headers.location) return answer.bytes;
      next = answer.headers.location;
    }
    throw this.failure("server_unreachable", "gave an archive's address that leads nowhere.");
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
    const body = { sdk_version: protocolVersion } satisfies RequestBody<"client/config">;
    const answer = await this.authorised("client/config", key, { body, attempts: INTERACTIVE_ATTEMPTS, expect: [404] });
    if (answer.status === 404) {
      throw this.failure("server_unreachable", "is not a Tinker server. Its base_url should end before /api/v1.");
    }
    const config = answer.as(REPLIES.clientConfig);
    if (config.pjwt_auth_enabled) {
      this.credentials.useTokens(
        async () => (await this.authorised("auth/token", key, { body: {} })).as(REPLIES.token).jwt,
      );
    }
    return config;
  }

  private authorised(
    route: string,
    credential: string | undefined,
    options: TinkerCallOptions,
  ): Promise<TinkerResponse> {
    const headers = { ...options.headers, "x-api-key": credential, "x-idempotency-key": options.body && randomUUID() };
    return this.persist(this.urlOf(route), { ...options, headers });
  }

  private async persist(
    url: URL,
    { attempts = LONG_RUN_ATTEMPTS, expect = [], ...request }: TinkerCallOptions,
  ): Promise<TinkerResponse> {
    const signal = anyOf(this.closing.signal, request.signal);
    const retries = new RequestRetries(attempts);
    // One request's 429 holds back the new ones too. A single attempt, such as a heartbeat, cannot wait.
    const pause = this.pausedUntil - performance.now();
    if (pause > 0 && attempts > 1) await this.wait(pause, signal);
    for (let first = true; ; first = false) {
      const outcome: unknown = await this.http.send(url, { timeoutMs: TIMEOUT_MS, ...request, signal }).catch((e) => e);
      signal.throwIfAborted();
      if (outcome instanceof errors.HeadersTimeoutError && expect.includes(408))
        return new TinkerResponse(408, {}, Buffer.of());
      const answer = outcome instanceof TinkerResponse ? outcome : undefined;
      if (answer && (answer.status < 300 || expect.includes(answer.status))) return answer;

      const delay = retries.delayAfter(answer);
      if (delay === undefined) throw answer && !isTransient(answer) ? this.refusal(answer) : this.silence(outcome);
      if (answer?.status === 429) this.pausedUntil = performance.now() + delay;
      else if (first) this.warn(`failed a request (${this.reasonOf(outcome)}). Trying again.`);
      await this.wait(delay, signal);
    }
  }

  private refusal(answer: TinkerResponse): TunesmithError {
    if (REDIRECTS.includes(answer.status)) {
      return this.failure("server_unreachable", "redirects its API. Set base_url to the final address.");
    }
    const reason = this.reasonOf(answer);
    if (answer.status !== 401) return this.failure(CODES[answer.status] ?? "invalid_request", `refused: ${reason}`);
    // Not `unauthorized`, which would tell our own caller that the key they gave us is wrong.
    const variable = this.settings.apiKey?.variable;
    const what = variable ? `did not accept the key in ${variable}` : "needs a key. Name its variable in api_key_env";
    return this.failure("invalid_config", `${what}. It said: "${reason}"`);
  }

  private silence(outcome: unknown): TunesmithError {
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

/** Their bodies name their own type. */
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

function anyOf(...signals: (AbortSignal | undefined)[]): AbortSignal {
  return AbortSignal.any(signals.filter((signal) => signal !== undefined));
}

async function abortableSleep(ms: number, signal?: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}
