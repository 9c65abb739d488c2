import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { FastifyReply } from "fastify";

const HEADER = "x-request-id";
/** Room for UUIDs and proxies' trace ids, and none for anything that could pose as part of a log line. */
const SANE_ID = /^[\w.:=+/-]{1,128}$/;

export function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers[HEADER];
  return typeof given === "string" && SANE_ID.test(given) ? given : randomUUID();
}

/** On the raw response, so that routes which write their own carry it too. */
export function returnRequestId(reply: FastifyReply): void {
  reply.raw.setHeader(HEADER, reply.request.id);
}
