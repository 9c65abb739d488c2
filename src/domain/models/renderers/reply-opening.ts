import { textOf } from "../../chat/message.ts";
import type { Tokenizer, Tokens } from "../../chat/tokens.ts";
import { getOrCreate } from "../../collections.ts";
import { hasCode } from "../../errors.ts";
import type { Renderer } from "./renderer.ts";
import { renderReply } from "./rendering.ts";

/** What a chat format has a model write before its answer, as text with control tokens. */
export interface ReplyOpening {
  /** What comes first in a reply without reasoning, such as a space or an empty think block. */
  readonly lead: string;
  /** Set if a reply can reason: the text before the reasoning, and the texts that can follow `</think>`. */
  readonly reasoning?: { readonly open: string; readonly gaps: readonly string[] };
}

const [THOUGHT, ANSWER] = ["Thought", "Answer"];
const REASONED = [`<think>\n${THOUGHT}\n</think>\n\n${ANSWER}`, `<think>${THOUGHT}</think>${ANSWER}`];
const AROUND_THOUGHT = new RegExp(`^(.*?)\\s*${THOUGHT}\\s*</think>(\\s*)$`, "s");

const openings = new WeakMap<Renderer, ReplyOpening>();

/** Finds the opening by rendering replies as training would, so it holds for any renderer or chat template. */
export function replyOpening(renderer: Renderer, tokenizer: Tokenizer): ReplyOpening {
  /** The text that precedes the answer. Undefined if the format cannot write the reply and read its answer back. */
  function beforeAnswer(reply: string): string | undefined {
    try {
      const example = renderReply({ renderer }, [{ role: "user", content: "?" }], reply);
      const tokens = example.tokens.filter((_, i) => example.weights[i]);
      if (textOf(renderer.parseReply(tokens).message).trimEnd() !== ANSWER) return undefined;
      const text = sampledText(tokenizer, tokens);
      return text.slice(0, text.lastIndexOf(ANSWER));
    } catch (error) {
      if (hasCode(error, "invalid_data")) return undefined;
      throw error;
    }
  }

  return getOrCreate(openings, renderer, () => {
    const blocks = REASONED.map((reply) => AROUND_THOUGHT.exec(beforeAnswer(reply) ?? "")).filter((block) => !!block);
    const gaps = [...new Set(blocks.map(([, , gap = ""]) => gap))];
    return { lead: beforeAnswer(ANSWER) ?? "", reasoning: blocks[0] && { open: blocks[0][1] ?? "", gaps } };
  });
}

/** The text of tokens that continue a prompt. `decode` could drop a leading space that the model does write. */
export function sampledText(tokenizer: Tokenizer, tokens: Tokens): string {
  return new TextDecoder().decode(Uint8Array.from(tokens.flatMap((token) => [...tokenizer.bytesOf(token)])));
}
