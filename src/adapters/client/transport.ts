import { Readable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { type Dispatcher, request } from "undici";
import { type ErrorCode, type Fault, messageOf, TunesmithError } from "../../domain/errors.ts";
import { type Page, paged } from "../../domain/page.ts";

export interface ClientOptions {
  readonly url: string;
  readonly apiKey?: string;
}

export interface ApiRequest {
  readonly method?: "GET" | "POST" | "PATCH" | "DELETE";
  readonly query?: Readonly<Record<string, string | number | undefined>>;
  readonly headers?: Readonly<Record<string, string | undefined>>;
  readonly body?: string | Uint8Array | Readable;
  readonly signal?: AbortSignal;
  /** The longest silence within the answer, in milliseconds. */
  readonly bodyTimeout?: number;
}

interface Problem {
  readonly code?: ErrorCode;
  readonly detail?: string;
  readonly faults?: readonly Fault[];
  /** In place of the rest, on the routes of OpenAI's protocol. */
  readonly error?: { readonly code?: ErrorCode | "model_not_found"; readonly message?: string };
}

/** Each is up to a minute. */
const RATE_LIMIT_WAITS = 5;
const NOT_IN_A_HEADER = /[^\t -~\x80-\xff]/;

/** HTTP to one server. A problem that the server reports is thrown as the error that it started as. */
export class Transport {
  private readonly url: string;
  private readonly apiKey: string | undefined;

  constructor(options: ClientOptions) {
    if (!/^https?:\/\//.test(options.url) || !URL.canParse(options.url)) {
      throw new TunesmithError("invalid_request", `"${options.url}" is not a URL such as http://127.0.0.1:7463.`);
    }
    // The address that an OpenAI client is given ends in /v1.
    this.url = options.url.replace(/(?<!\/)(\/v1)?\/*$/, "");
    // A key that was pasted, or read from a file, brings its line's end along.
    this.apiKey = options.apiKey?.trim();
    if (NOT_IN_A_HEADER.test(this.apiKey ?? "")) {
      const message = "The API key holds a line break or another character that no key has. Paste it again.";
      throw new TunesmithError("unauthorized", message);
    }
  }

  async json<T>(path: string, init: ApiRequest = {}): Promise<T> {
    return (await this.parse(await this.send(path, init), init)) as T;
  }

  post<T>(path: string, body: object, signal?: AbortSignal): Promise<T> {
    const headers = { "content-type": "application/json" };
    return this.json(path, { method: "POST", headers, body: JSON.stringify(body), signal });
  }

  /** For a route that answers with no content. */
  async delete(path: string, query?: ApiRequest["query"]): Promise<void> {
    await (await this.send(path, { method: "DELETE", query })).body.dump();
  }

  list<T>(path: string, query: ApiRequest["query"] = {}): AsyncIterable<T> {
    return paged((page) => this.json<Page<T>>(path, { query: { ...query, ...page } }));
  }

  /** The body of an event stream, as text. Fails with `server_unreachable` if it breaks. */
  async *stream(path: string, init: ApiRequest): AsyncGenerator<string> {
    const decoder = new TextDecoder();
    for await (const chunk of this.bytes(path, init)) yield decoder.decode(chunk, { stream: true });
  }

  async *bytes(path: string, init: ApiRequest): AsyncGenerator<Uint8Array> {
    const response = await this.send(path, init);
    try {
      yield* response.body;
    } catch (error) {
      throw this.unreachable(error, init);
    }
  }

  private async send(path: string, init: ApiRequest, waitsLeft = RATE_LIMIT_WAITS): Promise<Dispatcher.ResponseData> {
    const { apiKey } = this;
    const query = Object.entries(init.query ?? {}).filter(([, value]) => value !== undefined);
    const response = await request(this.url + path, {
      ...init,
      query: Object.fromEntries(query),
      headers: { ...init.headers, authorization: apiKey ? `Bearer ${apiKey}` : undefined },
      // The server answers an upload or a spec only once it has checked all of it, which takes as long as it takes.
      headersTimeout: 0,
    }).catch((error: unknown) => {
      throw this.unreachable(error, init);
    });
    if (response.statusCode < 300) return response;

    const problem = (await this.parse(response, init)) as Problem | null;
    const { code, message } = problem?.error ?? { code: problem?.code, message: problem?.detail };
    if (!code || !message) throw this.stranger(response);
    const seconds = Number(response.headers["retry-after"]);
    // The server did nothing, so any request is safe to repeat, except that a stream cannot be read twice.
    if (code === "rate_limited" && seconds >= 0 && waitsLeft > 0 && !(init.body instanceof Readable)) {
      await delay(seconds * 1000, undefined, { signal: init.signal }).catch(() => init.signal?.throwIfAborted());
      return this.send(path, init, waitsLeft - 1);
    }
    throw new TunesmithError(code === "model_not_found" ? "unknown_model" : code, message, { faults: problem?.faults });
  }

  private parse(response: Dispatcher.ResponseData, init: ApiRequest): Promise<unknown> {
    return response.body.json().catch((error: unknown) => {
      throw error instanceof SyntaxError ? this.stranger(response) : this.unreachable(error, init);
    });
  }

  private stranger({ statusCode }: Dispatcher.ResponseData): TunesmithError {
    const message = `${this.url} answered with HTTP ${statusCode}, but not as tunesmith does. Check the address.`;
    return new TunesmithError("server_unreachable", message);
  }

  private unreachable(cause: unknown, { signal }: ApiRequest): unknown {
    if (signal?.aborted) return signal.reason;
    const reason = messageOf(cause);
    const message = `Cannot reach the server at ${this.url} (${reason}). Check that \`tunesmith serve\` is running there.`;
    return new TunesmithError("server_unreachable", message, { cause });
  }
}
