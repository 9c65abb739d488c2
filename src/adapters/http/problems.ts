import { STATUS_CODES } from "node:http";
import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { type ErrorCode, TunesmithError } from "../../domain/errors.ts";
import { HubOfflineError } from "../../domain/models/hub.ts";
import { asDiskFull } from "../../domain/operations/storage/disk-full.ts";

/** The body of an error response, in the "problem details" format of RFC 9457. */
export const problemSchema = z.object({
  title: z.string(),
  status: z.int(),
  code: z.string().describe("A stable error code that programs can branch on"),
  detail: z.string().describe("What is wrong, where, and what to do"),
  faults: z.array(z.object({ where: z.string(), message: z.string() })).readonly(),
  request_id: z.string().describe("Identifies the request in the server's log"),
});
type ProblemDetails = z.infer<typeof problemSchema>;

const STATUS: Record<ErrorCode, number> = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  invalid_config: 422,
  invalid_spec: 422,
  invalid_data: 422,
  unknown_model: 422,
  unknown_dataset: 422,
  unsupported_model: 422,
  model_too_large: 422,
  diverged: 422,
  budget_exceeded: 422,
  rate_limited: 429,
  queue_full: 429,
  hub_unreachable: 502,
  server_unreachable: 502,
  provider_failed: 502,
  backend_crashed: 503,
  storage_unavailable: 503,
  not_ready: 503,
  disk_full: 507,
};

/** The Retry-After value for a full run queue. It is only a guess, since nobody knows when a run will end. */
const QUEUE_RETRY_SECONDS = 30;

export function sendProblem(error: Error, request: FastifyRequest, reply: FastifyReply): void {
  const problem = describeProblem(error, request);
  if (problem.code === "queue_full") reply.header("retry-after", QUEUE_RETRY_SECONDS);
  reply
    .status(problem.status)
    .type("application/problem+json")
    .send({ title: STATUS_CODES[problem.status], ...problem, request_id: request.id });
}

/** Converts an error to problem details. An unexpected error is logged, and hidden from the client. */
export function describeProblem(thrown: Error, request: FastifyRequest): Omit<ProblemDetails, "title" | "request_id"> {
  const error = asDiskFull(thrown) ?? thrown;
  if (error instanceof TunesmithError) {
    return { status: statusOf(error, request), code: error.code, detail: error.message, faults: error.faults };
  }
  const { statusCode: status = 500 } = error as FastifyError;
  if (status < 500) {
    return { status, code: status === 413 ? "too_large" : "invalid_request", detail: error.message, faults: [] };
  }
  return { status: 500, code: "internal", detail: logUnexpectedError(error, request), faults: [] };
}

/** Logs the error, and returns a message for the client that reveals nothing about it. */
export function logUnexpectedError(err: unknown, request: FastifyRequest): string {
  request.log.error({ err }, "request failed");
  return `The server hit an unexpected error. Its log has the cause, under ${request.id}.`;
}

function statusOf(error: TunesmithError, { method }: FastifyRequest): number {
  // In a GET or DELETE the dataset is the requested resource. In other requests it is a mistake in the body.
  if (error.code === "unknown_dataset" && ["GET", "DELETE"].includes(method)) return 404;
  return error instanceof HubOfflineError ? 422 : STATUS[error.code];
}
