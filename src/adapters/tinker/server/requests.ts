import type { z } from "zod";
import type { Receipt } from "../../../app/serving/tinker/training.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { UserMetadata } from "../../../domain/serving/tinker-records.ts";
import { validate } from "../../../domain/validation.ts";
import type { ReplyBody } from "../wire/messages.ts";

export function read<Schema extends z.ZodType>(schema: Schema, body: unknown): z.output<Schema> {
  return validate(schema, body, "invalid_request");
}

export function checkAtMost(key: string, value: number, most: number): void {
  if (value > most) throw new TunesmithError("invalid_request", `${key} is ${value}, and can be at most ${most}.`);
}

/** The SDK sends values of any type, and reads back only text. */
export function metadataFrom(given: Record<string, unknown> | null | undefined): UserMetadata | undefined {
  const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  return given ? Object.fromEntries(Object.entries(given).map(([key, value]) => [key, asText(value)])) : undefined;
}

export function futureOf({ requestId, modelId }: Receipt): ReplyBody<"future"> {
  return { request_id: requestId, model_id: modelId };
}
