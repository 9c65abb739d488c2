import { hasCode } from "../../domain/errors.ts";
import { type ApiMethods, apiMethods } from "../client/api-methods.ts";
import { type ApiRequest, ApiTransport, type TransportRequest, type TransportResponse } from "../client/transport.ts";
import { ObservableValue } from "./store.ts";
import { withQuery } from "./urls.ts";

const API_KEY_STORAGE_KEY = "tunesmith.key";

/** The state of the connection to the service, as the latest request found it. */
export const connection = new ObservableValue<"connected" | "unreachable" | "unauthorized">("connected");

export function storedApiKey(): string | undefined {
  return sessionStorage.getItem(API_KEY_STORAGE_KEY) ?? undefined;
}

/** Keeps the API key until the browser tab closes. */
export function storeApiKey(key: string): void {
  sessionStorage.setItem(API_KEY_STORAGE_KEY, key);
}

export function forgetApiKey(): void {
  sessionStorage.removeItem(API_KEY_STORAGE_KEY);
  connection.set("unauthorized");
}

interface BrowserClientOptions {
  /** Aborts every request that the client makes. */
  readonly signal?: AbortSignal;
  /** Called with the fraction of the request body that has been sent, from 0 to 1. */
  readonly onUploadProgress?: (fraction: number) => void;
}

/** Returns the typed client for the service that served this page, using the stored API key. */
export function client(options: BrowserClientOptions = {}): ApiMethods {
  return apiMethods(new BrowserTransport(options));
}

class BrowserTransport extends ApiTransport {
  /** The page shows a rate limit error at once, because waiting it out would look like a hang. */
  protected override readonly rateLimitRetries = 0;

  constructor(private readonly options: BrowserClientOptions) {
    super({ url: location.origin, apiKey: storedApiKey() });
  }

  protected override async send(path: string, init: ApiRequest): Promise<TransportResponse> {
    const signal = init.signal ?? this.options.signal;
    try {
      const response = await super.send(path, { ...init, signal });
      connection.set("connected");
      return response;
    } catch (error) {
      signal?.throwIfAborted();
      if (hasCode(error, "unauthorized")) connection.set("unauthorized");
      else connection.set(isUnreachable(error) ? "unreachable" : "connected");
      throw error;
    }
  }

  protected async request(
    url: string,
    { query = {}, headers = {}, ...rest }: TransportRequest,
  ): Promise<TransportResponse> {
    const { onUploadProgress } = this.options;
    const defined = Object.entries(headers).filter((header): header is [string, string] => header[1] !== undefined);
    const init = { ...rest, headers: defined } as RequestInit;
    const target = withQuery(url, query);
    const response = await (onUploadProgress ? upload(target, init, onUploadProgress) : fetch(target, init));
    return { status: response.status, body: chunksOf(response), json: () => response.json() };
  }
}

/** Sends a request with XMLHttpRequest, because `fetch` does not report upload progress. */
function upload(url: string, init: RequestInit, onProgress: (fraction: number) => void): Promise<Response> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(init.method ?? "POST", url);
    for (const [name, value] of new Headers(init.headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => onProgress(total > 0 ? loaded / total : 1);
    request.onload = () => resolve(new Response(request.responseText, { status: request.status }));
    request.onerror = request.onabort = () => reject(new Error("the upload did not finish"));
    init.signal?.addEventListener("abort", () => request.abort());
    request.send(init.body as XMLHttpRequestBodyInit);
  });
}

/** Yields the response body through a reader, because Safari cannot iterate over a stream. */
async function* chunksOf({ body }: Response): AsyncGenerator<Uint8Array> {
  const reader = body?.getReader();
  if (!reader) return;
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) yield chunk.value;
  } finally {
    await reader.cancel();
  }
}

/** Saves a response body as a file. A plain download link would not work, because it cannot send the API key. */
export async function saveFile(filename: string, content: AsyncIterable<Uint8Array>): Promise<void> {
  // Each chunk becomes a Blob at once, so that the browser can keep a large download on disk.
  const parts: Blob[] = [];
  for await (const chunk of content) parts.push(new Blob([chunk as BlobPart]));
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  URL.revokeObjectURL(href);
}

export function isUnreachable(error: unknown): boolean {
  return hasCode(error, "server_unreachable");
}

export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}
