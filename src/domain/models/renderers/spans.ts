import { z } from "zod";
import { sharedPrefixLength, type Tokenizer } from "../../chat/tokens.ts";
import type { Example } from "./renderer.ts";

export const spanSchema = z.object({ text: z.string(), trained: z.boolean() });
export type Span = z.infer<typeof spanSchema>;

/** The example's text, cut wherever training starts or stops. */
export function spansOf({ tokens, weights }: Example, tokenizer: Tokenizer): Span[] {
  const whole = tokenizer.decode(tokens);
  const spans: Span[] = [];
  let start = 0;
  for (const [i, weight] of weights.entries()) {
    if (weight === weights[i + 1]) continue;
    // A prefix is decoded, because a span alone would lose its leading space under SentencePiece.
    const end = sharedPrefixLength(tokenizer.decode(tokens.slice(0, i + 1)), whole);
    spans.push({ text: whole.slice(start, end), trained: weight > 0 });
    start = end;
  }
  return spans;
}
