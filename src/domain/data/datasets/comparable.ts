import { type Message, textOf } from "../../chat/message.ts";
import { byKey, isRecord } from "../../collections.ts";

/** Removes differences of letter case, spacing and Unicode composition, so that such texts compare as equal. */
export function normalizeForComparison(text: string): string {
  return text.normalize().toLowerCase().replace(/\s+/g, " ").trim();
}

/** JSON that does not depend on the order of keys, with every text passed through `fold`. */
export function canonicalJson(value: unknown, fold: (text: string) => string = normalizeForComparison): string {
  return JSON.stringify(value, (_, item: unknown) => {
    if (typeof item === "string") return fold(item);
    return isRecord(item) ? Object.fromEntries(Object.entries(item).sort(byKey)) : item;
  });
}

/**
 * For each user turn, the text of all user messages up to that turn, so the last item is the whole question. System
 * prompts and replies are left out, because a question with a different answer is still the same question.
 */
export function questionsIn(messages: readonly Message[]): string[] {
  const said = messages.filter(({ role }) => role === "user").map((message) => normalizeForComparison(textOf(message)));
  return said.map((_, turn) => said.slice(0, turn + 1).join("\n"));
}
