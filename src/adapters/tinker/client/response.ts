import type { IncomingHttpHeaders } from "node:http";
import { Agent, type Dispatcher, EnvHttpProxyAgent, request } from "undici";
import type { z } from "zod";
import { isRecord } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { mayUseProxies, type Proxies } from "../../../domain/operations/access/proxies.ts";
import { PROTOBUF } from "../wire/protobuf.ts";

export interface HttpRequest {
  /** Otherwise POST if there is a body, and GET if not. */
  readonly method?: "DELETE";
  /** Posted as JSON or, if it is bytes, as protobuf. Without one, the request is a GET. */
  readonly body?: object;
  readonly headers?: Readonly<Record<string, string | undefined>>;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
}

const MAX_DETAIL = 1000;

/** A reply, read whole, so that a connection which drops halfway counts as no reply. */
export class TinkerResponse {
  constructor(
    readonly status: number,
    readonly headers: IncomingHttpHeaders,
    readonly bytes: Buffer,
  ) {}

  get isProtobuf(): boolean {
    return this.headers["content-type"]?.includes(PROTOBUF) ?? false;
  }

  /** Undefined if the body is not JSON of this shape. */
  match<Schema extends z.ZodType>(schema: Schema): z.output<Schema> | undefined {
    return schema.safeParse(this.json()).data;
  }

  as<Schema extends z.ZodType>(schema: Schema): z.output<Schema> {
    return this.match(schema) ?? notTinker();
  }

  protobuf(): Uint8Array {
    return this.isProtobuf ? this.bytes : notTinker();
  }

  /** The server's own words for a failure. They may quote the request, credentials included. */
  detail(redact: (text: string) => string): string {
    const body = this.json();
    const detail = isRecord(body) ? (body.detail ?? body.error ?? body.message) : undefined;
    if (detail === undefined) return `HTTP ${this.status}`;
    return redact(typeof detail === "string" ? detail : JSON.stringify(detail)).slice(0, MAX_DETAIL);
  }

  private json(): unknown {
    try {
      return JSON.parse(this.bytes.toString());
    } catch {
      return undefined;
    }
  }
}

function notTinker(): never {
  throw new TunesmithError(
    "server_unreachable",
    "The back end's answer is not in Tinker's protocol. Check the provider's base_url, and that the server takes SDK 0.25 or later.",
  );
}

/** Single requests: no retries, no credentials, and no redirects followed. */
export class Http {
  private readonly direct = new Agent();
  private proxied: Dispatcher | undefined;

  constructor(private readonly proxies?: Proxies) {}

  async send(url: URL, { method, body, headers, timeoutMs, signal }: HttpRequest): Promise<TinkerResponse> {
    const isBytes = body instanceof Uint8Array;
    const response = await request(url, {
      dispatcher: this.dispatcherFor(url),
      method: method ?? (body ? "POST" : "GET"),
      body: isBytes ? body : JSON.stringify(body),
      headers: {
        "user-agent": "tunesmith",
        accept: "application/json",
        "content-type": body && (isBytes ? PROTOBUF : "application/json"),
        ...headers,
      },
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
      signal,
    });
    return new TinkerResponse(response.statusCode, response.headers, Buffer.from(await response.body.arrayBuffer()));
  }

  async close(): Promise<void> {
    await Promise.all([this.direct.destroy(), this.proxied?.destroy()]);
  }

  private dispatcherFor(url: URL): Dispatcher {
    if (!mayUseProxies(url, this.proxies)) return this.direct;
    this.proxied ??= new EnvHttpProxyAgent(this.proxies);
    return this.proxied;
  }
}
