import type { AccessLevel } from "../../../domain/operations/access/api-key.ts";

/** Routes that need no API key. They reveal no user data, and browsers and health checks cannot send a key. */
const PUBLIC = /^GET \/(|healthz|readyz|openapi\.json|docs(\/.*)?|web\/.*)$/;

/** Tinker clients send no API key when they download, so this route is protected by a secret ticket in its URL. */
const TINKER_DOWNLOAD = "GET /api/v1/downloads/:ticket/:file";

const READING_CHATS = [
  "GET /v1/chats",
  "GET /v1/chats/:id",
  "GET /v1/chat/completions",
  "GET /v1/chat/completions/:id",
  "GET /v1/chat/completions/:id/messages",
  "GET /v1/responses/:id",
  "GET /v1/responses/:id/input_items",
];

/**
 * The routes that a read-only key may call. A route belongs here only if it stores nothing, and does not call, load or
 * download a model or a tokenizer. The HTTP method is no guide: GET /v1/export merges weights.
 */
export const READ_ONLY: ReadonlySet<string> = new Set([
  "GET /metrics",
  "GET /v1/keys/current",
  ...READING_CHATS,
  "GET /v1/collections",
  "GET /v1/collections/:name",
  "GET /v1/collections/:name/documents",
  "GET /v1/comparisons",
  "GET /v1/comparisons/flips",
  "GET /v1/comparisons/html",
  "GET /v1/comparisons/markdown",
  "GET /v1/datasets",
  "GET /v1/datasets/:ref",
  "GET /v1/datasets/:ref/export",
  "GET /v1/datasets/:ref/rows",
  "GET /v1/datasets/:ref/rows/:id/provenance",
  "GET /v1/datasets/:ref/sample",
  "GET /v1/evals",
  "GET /v1/leaderboards",
  "GET /v1/leaderboards/:id",
  "GET /v1/leaderboards/:id/export",
  // A read-only key may trace only datasets, which the route's handler enforces.
  "GET /v1/lineage",
  "GET /v1/models",
  "GET /v1/pipelines",
  "GET /v1/prompts",
  "GET /v1/prompts/:ref",
  "GET /v1/prompts/build",
  "GET /v1/prompts/diff",
  "GET /v1/runs",
  "GET /v1/runs/:id",
  "GET /v1/runs/:id/agreement",
  "GET /v1/runs/:id/breakdown",
  "GET /v1/runs/:id/checkpoints",
  "GET /v1/runs/:id/confusion",
  "GET /v1/runs/:id/suspects",
  "GET /v1/runs/:id/evals",
  "GET /v1/runs/:id/events",
  "GET /v1/runs/:id/export",
  "GET /v1/runs/:id/metrics",
  "GET /v1/runs/:id/operations",
  "GET /v1/runs/:id/operations/:name",
  "GET /v1/runs/:id/operations/:name/files/:file",
  "GET /v1/runs/:id/rows",
  "GET /v1/runs/:id/samples",
  "GET /v1/runs/:id/steps/:step/rollouts",
  "GET /v1/usage",
  "GET /api/v1/checkpoints",
  "GET /api/v1/healthz",
  "GET /api/v1/training_runs",
  "GET /api/v1/training_runs/:runId",
  "GET /api/v1/training_runs/:runId/checkpoints",
  "POST /api/v1/weights_info",
]);

/** The routes that a chat-only key may call. Those for stored chats show it only the chats that it stored itself. */
export const CHAT_ONLY: ReadonlySet<string> = new Set([
  "GET /v1/keys/current",
  "GET /v1/models",
  "GET /v1/models/*",
  "POST /v1/embeddings",
  "POST /v1/completions",
  "POST /v1/chat/completions",
  "POST /v1/responses",
  "POST /v1/responses/*",
  ...READING_CHATS,
  "POST /v1/chat/completions/:id",
  "DELETE /v1/chats/:id",
  "DELETE /v1/chat/completions/:id",
  "DELETE /v1/responses/:id",
]);

/** Whether another site may link to a route: the web page, the API's documentation or a probe. */
export function isPublic(method: string, pattern: string | undefined): boolean {
  return PUBLIC.test(routeOf(method, pattern));
}

/**
 * The kinds of key that may call a route, looked up by its pattern and never by the URL that was sent. Unlisted routes
 * need a full key. Any key may learn that there is no such route, in which case there is no pattern.
 */
export function keysAllowed(method: string, pattern: string | undefined): readonly AccessLevel[] | "no key needed" {
  if (pattern === undefined) return ["full", "read", "chat"];
  const route = routeOf(method, pattern);
  if (PUBLIC.test(route) || route === TINKER_DOWNLOAD) return "no key needed";
  const allowed: AccessLevel[] = ["full"];
  if (READ_ONLY.has(route)) allowed.push("read");
  if (CHAT_ONLY.has(route)) allowed.push("chat");
  return allowed;
}

function routeOf(method: string, pattern: string | undefined): string {
  return `${method === "HEAD" ? "GET" : method} ${pattern}`;
}
