import type { Fault } from "../../domain/errors.ts";
import { Store } from "./store.ts";

export type Query = Readonly<Record<string, string | number | boolean | null | undefined>>;

export interface RequestOptions {
  readonly method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** A Blob or a FormData is sent as it is, and anything else as JSON. */
  readonly body?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
}

interface Problem {
  readonly code?: string;
  readonly detail?: string;
  readonly faults?: readonly Fault[];
  /** In place of the rest, on the routes of OpenAI's protocol. */
  readonly error?: { readonly code?: string; readonly message?: string };
}

export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly faults: readonly Fault[] = [],
  ) {
    super(message);
  }
}

const KEY_ITEM = "tunesmith.key";

/** What the latest request found. */
export const connection = new Store<"open" | "away" | "locked">("open");

/** Kept until the tab closes. */
export function rememberKey(key: string): void {
  sessionStorage.setItem(KEY_ITEM, key);
}

export function forgetKey(): void {
  sessionStorage.removeItem(KEY_ITEM);
  connection.set("locked");
}

/** The headers that carry the API key, if one was given. */
export function credentials(): Record<string, string> {
  const key = sessionStorage.getItem(KEY_ITEM);
  return key ? { authorization: `Bearer ${key}` } : {};
}

/** Adds to the path's query, leaving out what is null, undefined or empty. */
export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return search ? `${path}${path.includes("?") ? "&" : "?"}${search}` : path;
}

export async function get<T>(path: string, signal?: AbortSignal): Promise<T> {
  return (await request(path, { signal })).json();
}

export async function send<T>(
  method: RequestOptions["method"],
  path: string,
  body?: unknown,
  options: Pick<RequestOptions, "headers" | "signal"> = {},
): Promise<T> {
  const response = await request(path, { ...options, method, body });
  return response.status === 204 ? (undefined as T) : response.json();
}

/** Saves an answer as a file. A plain link could not send the key. */
export async function download(path: string, filename: string): Promise<void> {
  const href = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  URL.revokeObjectURL(href);
}

/** The response if it succeeded. Otherwise rejects with an ApiError, or with the signal's reason. */
export async function request(path: string, { method, body, headers, signal }: RequestOptions = {}): Promise<Response> {
  const raw = body === undefined || body instanceof Blob || body instanceof FormData;
  const response = await fetch(path, {
    method,
    signal,
    body: raw ? body : JSON.stringify(body),
    headers: { ...credentials(), ...(raw ? {} : { "content-type": "application/json" }), ...headers },
  }).catch(() => undefined);
  signal?.throwIfAborted();
  const problem: Problem | undefined = response?.ok ? {} : await response?.json().catch(() => undefined);
  signal?.throwIfAborted();
  // An error that is not JSON comes from a proxy whose service is down.
  if (!response || !problem) {
    connection.set("away");
    throw new ApiError("server_unreachable", "Cannot reach the service. Check that `tunesmith serve` is running.");
  }
  connection.set(response.status === 401 ? "locked" : "open");
  if (response.ok) return response;
  const { code, message } = problem.error ?? { code: problem.code, message: problem.detail };
  throw new ApiError(
    code ?? "internal",
    message ?? `The service answered with HTTP ${response.status}.`,
    problem.faults,
  );
}

export function isUnreachable(error: unknown): boolean {
  return error instanceof ApiError && error.code === "server_unreachable";
}

export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}
