import { generationOf, overlay } from "../../models/chat-defaults.ts";
import { isChatOnly, type PinnedChat } from "../../models/pinned-model.ts";
import type { Generation } from "../../runs/spec.ts";

const JUDGE_MAX_TOKENS = 1024;

/** Greedy unless told otherwise, but not at a provider: some hosted models refuse any temperature. */
export function judgeGeneration(judge: PinnedChat, own: Generation): Generation {
  const fallback = { max_tokens: JUDGE_MAX_TOKENS, temperature: isChatOnly(judge) ? undefined : 0 };
  return overlay<Generation>(fallback, overlay(generationOf(judge.defaults), own));
}
