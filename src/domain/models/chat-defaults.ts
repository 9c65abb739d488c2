import { z } from "zod";
import type { Message } from "../chat/message.ts";
import { type Generation, generationSchema } from "../runs/spec.ts";
import { priceSchema } from "./calls/settings.ts";

export const SYSTEM_PROMPT_DEFAULT_NOTE = 'By default a checkpoint\'s own; "" for none';

/** What an entry under `models` adds to every chat with its model. A request's own settings win. */
export const chatDefaultsSchema = z.strictObject({
  system_prompt: z
    .string()
    .optional()
    .describe(`Put first in each chat that has no system message. ${SYSTEM_PROMPT_DEFAULT_NOTE}`),
  ...generationSchema.shape,
  price: priceSchema.optional(),
});
export type ChatDefaults = z.infer<typeof chatDefaultsSchema>;

/** As a spread, except that a key left undefined does not erase its default. */
export function withDefaults<T extends object>(defaults: T | undefined, own: T | undefined): T {
  const given = [defaults, own].flatMap((layer) => Object.entries(layer ?? {}));
  return Object.fromEntries(given.filter(([, value]) => value !== undefined)) as T;
}

export function withSystemPrompt(messages: readonly Message[], defaults: ChatDefaults = {}): readonly Message[] {
  const content = messages[0]?.role === "system" ? undefined : defaults.system_prompt;
  return content ? [{ role: "system", content }, ...messages] : messages;
}

export function generationOf(defaults: ChatDefaults = {}): Generation {
  const { system_prompt: _, price: __, ...generation } = defaults;
  return generation;
}
