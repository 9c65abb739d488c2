import { textOf, thinkingOf, withThinking } from "../../chat/message.ts";
import type { Tokenizer, Tokens } from "../../chat/tokens.ts";
import type { ParsedReply, Renderer } from "./renderer.ts";

/** Enough of a prompt's end to hold `<think>` and a line break, at a token a byte. */
const PROMPT_TAIL = 16;

/**
 * Parses what a model wrote after a prompt. A renderer does not see the prompt, so it knows reasoning that began there
 * only by its closing tag, and would take a reply that was cut off before that tag for an answer.
 */
export function parseSampledReply(
  { renderer, tokenizer, prompt }: { renderer: Renderer; tokenizer: Tokenizer; prompt: Tokens },
  tokens: Tokens,
): ParsedReply {
  const parsed = renderer.parseReply(tokens);
  if (parsed.ending !== "malformed" || thinkingOf(parsed.message)) return parsed;
  const startsInThought = /<think>\s*$/.test(tokenizer.decode(prompt.slice(-PROMPT_TAIL)));
  if (!startsInThought || tokenizer.decode(tokens).includes("</think>")) return parsed;
  return { ...parsed, message: { role: "assistant", content: withThinking(textOf(parsed.message).trim(), "") } };
}
