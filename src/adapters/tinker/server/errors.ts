import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { type ErrorCode, TunesmithError } from "../../../domain/errors.ts";
import { asDiskFull } from "../../../domain/operations/storage/disk-full.ts";
import { logUnexpectedError } from "../../http/problems.ts";
import type { ReplyBody } from "../wire/messages.ts";

/** Error codes that are not listed get a 400, because Tinker's SDK retries a 409 or a 5xx for minutes. */
const STATUS: Partial<Record<ErrorCode, number>> = {
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  too_large: 413,
  rate_limited: 429,
};

const SERVER_FAULTS: readonly ErrorCode[] = ["backend_crashed", "hub_unreachable", "disk_full"];

export function sendTinkerError(
  error: FastifyError | TunesmithError,
  request: FastifyRequest,
  reply: FastifyReply,
): void {
  const status = error instanceof TunesmithError ? (STATUS[error.code] ?? 400) : (error.statusCode ?? 500);
  reply.status(status).send({ detail: status < 500 ? error.message : logUnexpectedError(error, request) });
}

/** The result of a future whose work failed. */
export function failureReply(thrown: unknown, request: FastifyRequest): ReplyBody<"failure"> {
  const error = asDiskFull(thrown) ?? thrown;
  if (!(error instanceof TunesmithError)) return { error: logUnexpectedError(error, request), category: "server" };
  return { error: error.message, category: SERVER_FAULTS.includes(error.code) ? "server" : "user" };
}

export function checkAtMost(key: string, value: number, most: number): void {
  if (value > most) throw new TunesmithError("invalid_request", `${key} is ${value}, and can be at most ${most}.`);
}
