import { type ErrorCode, type Fault, messageOf, TunesmithError } from "../../domain/errors.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { collect, type Page, type PageRequest, paged } from "../../domain/page.ts";
import { retryAfterMs } from "../../domain/retry.ts";

export interface ClientOptions {
  readonly url: string;
  readonly apiKey?: string;
  /** Where `HTTPS_PROXY` and the other proxy variables are read. The default is `process.env`. */
  readonly env?: EnvVars;
  /** Once this aborts, new requests and those that lose their connection reject with its reason. */
  readonly signal?: AbortSignal;
}

/** A request as a caller may write it, which includes `as const`. */
export type Written<T> = T extends string ? T : T extends object ? { readonly [Key in keyof T]: Written<T[Key]> } : T;

export type TransportBody = string | Uint8Array | Blob | AsyncIterable<Uint8Array>;

export interface TransportRequest {
  readonly method?: "GET" | "POST" | "PATCH" | "DELETE";
  readonly query?: Readonly<Record<string, string | number | undefined>>;
  readonly headers?: Readonly<Record<string, string | undefined>>;
  readonly body?: TransportBody;
  readonly signal?: AbortSignal;
  /** The longest wait for the next chunk of the response body, in milliseconds. Only Node enforces it. */
  readonly bodyTimeout?: number;
}

export interface ApiRequest extends TransportRequest {
  /** A value to send as the JSON body. */
  readonly json?: object;
}

export interface TransportResponse {
  readonly status: number;
  readonly retryAfter?: string;
  readonly body: AsyncIterable<Uint8Array>;
  json(): Promise<unknown>;
}

/** A list on the server. Iterate over it for every item, or fetch a single page. */
export interface Paginator<T> extends AsyncIterable<T> {
  page(request: PageRequest): Promise<Page<T>>;
}

interface ErrorResponseBody {
  readonly code?: ErrorCode;
  readonly detail?: string;
  readonly faults?: readonly Fault[];
  /** The OpenAI-compatible routes send this field instead of the others. */
  readonly error?: { readonly code?: ErrorCode | "model_not_found"; readonly message?: string };
}

const INVALID_HEADER_CHARACTER = /[^\t -~\x80-\xff]/;

/**
 * Sends API requests to one server, and throws the server's error responses as `TunesmithError`s.
 * Node and the web page each have a subclass that makes the HTTP request.
 */
export abstract class ApiTransport {
  private readonly url: string;
  private readonly apiKey: string | undefined;
  private readonly signal: AbortSignal | undefined;
  /** How many times a rate-limited request is retried. Each retry waits for up to a minute. */
  protected readonly rateLimitRetries: number = 5;

  constructor(options: ClientOptions) {
    if (!/^https?:\/\//.test(options.url) || !URL.canParse(options.url)) {
      throw new TunesmithError("invalid_request", `"${options.url}" is not a URL such as http://127.0.0.1:7463.`);
    }
    this.signal = options.signal;
    // Users may paste the base URL that they give to an OpenAI client, which ends in /v1.
    this.url = options.url.replace(/(?<!\/)(\/v1)?\/*$/, "");
    // A key that was pasted or read from a file often ends with a newline.
    this.apiKey = options.apiKey?.trim();
    if (INVALID_HEADER_CHARACTER.test(this.apiKey ?? "")) {
      const message = "The API key holds a line break or another character that no key has. Paste it again.";
      throw new TunesmithError("unauthorized", message);
    }
  }

  /** Makes one HTTP request, and resolves whatever the status is. Undefined headers and query values are not sent. */
  protected abstract request(url: string, init: TransportRequest): Promise<TransportResponse>;

  async json<T>(path: string, init: ApiRequest = {}): Promise<T> {
    return (await this.parse(await this.send(path, init), init)) as T;
  }

  post<T>(path: string, json?: object, signal?: AbortSignal): Promise<T> {
    return this.json(path, { method: "POST", json, signal });
  }

  /** Calls a DELETE route whose response has no content. */
  async delete(path: string, query?: ApiRequest["query"]): Promise<void> {
    await collect(this.bytes(path, { method: "DELETE", query }));
  }

  /** Fetches a list that the server sends in a single page. */
  async items<T>(path: string, query?: ApiRequest["query"]): Promise<T[]> {
    return (await this.json<Page<T>>(path, { query })).data;
  }

  list<T>(path: string, query: ApiRequest["query"] = {}): Paginator<T> {
    const page = (request: PageRequest): Promise<Page<T>> => this.json(path, { query: { ...query, ...request } });
    return Object.assign(paged(page), { page });
  }

  /** Yields the response body as text. Throws `server_unreachable` if the connection breaks. */
  async *stream(path: string, init: ApiRequest): AsyncGenerator<string> {
    const decoder = new TextDecoder();
    for await (const chunk of this.bytes(path, init)) yield decoder.decode(chunk, { stream: true });
  }

  async *bytes(path: string, init: ApiRequest): AsyncGenerator<Uint8Array> {
    const response = await this.send(path, init);
    try {
      yield* response.body;
    } catch (error) {
      throw this.connectionError(error, init);
    }
  }

  /** Resolves only with a successful response. */
  protected async send(path: string, { json, ...init }: ApiRequest): Promise<TransportResponse> {
    const body = json ? JSON.stringify(json) : init.body;
    const headers = {
      ...(json && { "content-type": "application/json" }),
      ...init.headers,
      authorization: this.apiKey ? `Bearer ${this.apiKey}` : undefined,
    };
    // The server did not act on a rate-limited request, so a retry is safe. But a stream cannot be read twice.
    const maxRetries = typeof body === "object" && Symbol.asyncIterator in body ? 0 : this.rateLimitRetries;
    for (let retries = 0; ; retries++) {
      this.signal?.throwIfAborted();
      const response = await this.request(this.url + path, { ...init, headers, body }).catch((error: unknown) => {
        throw this.connectionError(error, init);
      });
      if (response.status < 300) return response;

      const error = await this.readError(response, init);
      const waitMs = retryAfterMs({ "retry-after": response.retryAfter });
      if (error.code !== "rate_limited" || waitMs === undefined || retries >= maxRetries) throw error;
      await sleep(waitMs, init.signal);
    }
  }

  private async readError(response: TransportResponse, init: ApiRequest): Promise<TunesmithError> {
    const body = (await this.parse(response, init)) as ErrorResponseBody | null;
    const { code, message } = body?.error ?? { code: body?.code, message: body?.detail };
    if (!code || !message) return this.wrongServerError(response);
    return new TunesmithError(code === "model_not_found" ? "unknown_model" : code, message, { faults: body?.faults });
  }

  private parse(response: TransportResponse, init: ApiRequest): Promise<unknown> {
    return response.json().catch((error: unknown) => {
      throw error instanceof SyntaxError ? this.wrongServerError(response) : this.connectionError(error, init);
    });
  }

  private wrongServerError({ status }: TransportResponse): TunesmithError {
    const message = `${this.url} answered with HTTP ${status}, but not as tunesmith does. Check the address.`;
    return new TunesmithError("server_unreachable", message);
  }

  private connectionError(cause: unknown, { signal }: ApiRequest): unknown {
    if (signal?.aborted) return signal.reason;
    if (this.signal?.aborted) return this.signal.reason;
    const reason = messageOf(cause);
    const message = `Cannot reach the server at ${this.url} (${reason}). Check that \`tunesmith serve\` is running there.`;
    return new TunesmithError("server_unreachable", message, { cause });
  }
}

/** Waits without `node:timers`, which a browser lacks. Rejects with the signal's reason once it is aborted. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const finish = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", finish);
      if (signal?.aborted) reject(signal.reason);
      else resolve();
    };
    const timer = setTimeout(finish, ms);
    signal?.addEventListener("abort", finish);
  });
}
