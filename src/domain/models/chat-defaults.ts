import { z } from "zod";
import type { Message } from "../chat/message.ts";
import { definedEntries } from "../collections.ts";
import { generationSchema, type SamplingSettings } from "../runs/spec.ts";
import { priceSchema } from "./calls/settings.ts";

export const SYSTEM_PROMPT_DEFAULT_NOTE = 'By default, the one that the checkpoint was trained with. Use "" for none';

/** The chat settings of a `models` entry in the config. A request's own settings override them. */
export const chatDefaultsSchema = z.strictObject({
  system_prompt: z
    .string()
    .optional()
    .describe(`The system prompt for each chat that has no system message. ${SYSTEM_PROMPT_DEFAULT_NOTE}`),
  ...generationSchema.shape,
  price: priceSchema.optional(),
});
export type ChatDefaults = z.infer<typeof chatDefaultsSchema>;

/** Like `{ ...defaults, ...own }`, except that an undefined value does not replace its default. */
export function withDefaults<T extends object>(defaults: T | undefined, own: T | undefined): T {
  return Object.fromEntries([defaults, own].flatMap((layer) => definedEntries(layer ?? {}))) as T;
}

export function withSystemPrompt(messages: readonly Message[], defaults: ChatDefaults = {}): readonly Message[] {
  const content = messages[0]?.role === "system" ? undefined : defaults.system_prompt;
  return content ? [{ role: "system", content }, ...messages] : messages;
}

export function generationOf(defaults: ChatDefaults = {}): SamplingSettings {
  const { system_prompt: _, price: __, ...generation } = defaults;
  return generation;
}
