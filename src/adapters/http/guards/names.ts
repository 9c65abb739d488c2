import type { FastifyRequest } from "fastify";
import { TunesmithError } from "../../../domain/errors.ts";

const CLIMBS = /(^|[/\\])\.\.([/\\]|$)/;

/**
 * Each use case checks or looks up its own names. This refuses, for all of them, what no name holds: a step up out of
 * a folder, and NUL, which neither a file system nor PostgreSQL takes.
 */
export async function refuseOddNames({ params, query }: FastifyRequest): Promise<void> {
  for (const [where, value] of Object.entries(params ?? {})) {
    if (CLIMBS.test(value)) throw refusal(where, 'a name cannot hold "..".');
  }
  for (const [where, value] of [...Object.entries(params ?? {}), ...Object.entries(query ?? {})]) {
    if (String(value).includes("\0")) throw refusal(where, "a name cannot hold the character NUL.");
  }
}

function refusal(where: string, message: string): TunesmithError {
  return new TunesmithError("invalid_request", `${where}: ${message}`, { faults: [{ where, message }] });
}
