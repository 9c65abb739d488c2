import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { type ErrorCode, TunesmithError } from "../../../domain/errors.ts";
import { asDiskFull } from "../../../domain/operations/storage/disk-full.ts";
import type { ReplyBody } from "../wire/messages.ts";

/** Any other fault is a 400, because the SDK retries a 409 or a 5xx for minutes before it shows the message. */
const STATUS: Partial<Record<ErrorCode, number>> = {
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  too_large: 413,
  rate_limited: 429,
};

const SERVER_FAULTS: readonly ErrorCode[] = ["backend_crashed", "hub_unreachable", "disk_full"];

export function sendError(error: FastifyError | TunesmithError, request: FastifyRequest, reply: FastifyReply): void {
  const status = error instanceof TunesmithError ? (STATUS[error.code] ?? 400) : (error.statusCode ?? 500);
  reply.status(status).send({ detail: status < 500 ? error.message : unexpected(error, request) });
}

/** The result of a future whose work failed. */
export function failureOf(thrown: unknown, request: FastifyRequest): ReplyBody<"failure"> {
  const error = asDiskFull(thrown) ?? thrown;
  if (!(error instanceof TunesmithError)) return { error: unexpected(error, request), category: "server" };
  return { error: error.message, category: SERVER_FAULTS.includes(error.code) ? "server" : "user" };
}

function unexpected(err: unknown, request: FastifyRequest): string {
  request.log.error({ err }, "request failed");
  return `The server hit an unexpected error. Its log has the cause, under ${request.id}.`;
}
