import { z } from "zod";
import type { FinishReason, TokenUsage } from "../../ports/chat-model.ts";
import { finishReasonIn } from "./failures.ts";

// The parts of Anthropic's Messages API that both the HTTP provider and the Claude CLI return.

const text = z.string().nullish();
const count = z.number().nullish();

export const usageSchema = z.object({
  input_tokens: count,
  cache_creation_input_tokens: count,
  cache_read_input_tokens: count,
  output_tokens: count,
});

export const deltaSchema = z.object({ text, thinking: text, partial_json: text, stop_reason: text });

/** The stop reasons of a finished reply. After any other, such as pause_turn, the text may be incomplete. */
const FINISH_REASONS: Readonly<Record<string, FinishReason>> = {
  end_turn: "stop",
  stop_sequence: "stop",
  tool_use: "stop",
  max_tokens: "length",
  model_context_window_exceeded: "length",
  refusal: "refusal",
};

export function finishReasonOf(stopReason: string): FinishReason {
  return finishReasonIn(FINISH_REASONS, stopReason);
}

/** Anthropic's `input_tokens` excludes tokens read from or written to the prompt cache, so those are added. */
export function usageOf(usage: z.infer<typeof usageSchema> | null | undefined): TokenUsage | null {
  if (usage?.input_tokens == null || usage.output_tokens == null) return null;
  const cached = (usage.cache_creation_input_tokens ?? 0) + (usage.cache_read_input_tokens ?? 0);
  return { inputTokens: usage.input_tokens + cached, outputTokens: usage.output_tokens };
}
