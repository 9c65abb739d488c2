import { type Message, textOf, thinkingOf } from "../../chat/message.ts";
import type { QuoteControlTokens } from "./chat-format.ts";

export interface ThinkingAndText {
  readonly thinking: string;
  readonly text: string;
}

/** Splits at the first `</think>`, and keeps all whitespace. The opening tag may be missing. */
function splitAtThinkClose(tagged: string): ThinkingAndText {
  const close = tagged.indexOf("</think>");
  if (close < 0) return { thinking: "", text: tagged };
  const open = tagged.lastIndexOf("<think>", close);
  const lead = open < 0 ? "" : tagged.slice(0, open);
  return {
    thinking: tagged.slice(open < 0 ? 0 : open + "<think>".length, close),
    text: (lead.trim() ? lead : "") + tagged.slice(close + "</think>".length),
  };
}

/** Splits a sampled reply into reasoning and answer. A think block that was cut off counts as reasoning. */
export function readReasoning(sampled: string): ThinkingAndText {
  return splitAtThinkClose(
    /^\s*<think>/.test(sampled) && !sampled.includes("</think>") ? `${sampled}</think>` : sampled,
  );
}

export function quoteAroundThinkTags(text: string, quote: QuoteControlTokens): string {
  return text
    .split(/(<\/?think>)/)
    .map((piece, i) => (i % 2 === 1 ? piece : quote(piece)))
    .join("");
}

/** Returns a reply's reasoning and answer, both escaped. The reasoning may be a thinking part or in think tags. */
export function splitThinking(reply: Message, quote: QuoteControlTokens): ThinkingAndText {
  const thinking = thinkingOf(reply);
  const found = thinking ? { thinking, text: textOf(reply) } : splitAtThinkClose(textOf(reply));
  return { thinking: quote(found.thinking), text: quote(found.text) };
}

/** Like `splitThinking`, but leaves a pair of think tags in the text, as a template that ignores them does. */
export function splitKeepingTags(reply: Message, quote: QuoteControlTokens): ThinkingAndText {
  const text = textOf(reply);
  const isPaired = !thinkingOf(reply) && /<think>.*<\/think>/s.test(text);
  return isPaired ? { thinking: "", text: quoteAroundThinkTags(text, quote) } : splitThinking(reply, quote);
}

export function inThinkTags({ thinking, text }: ThinkingAndText): string {
  return thinking ? `<think>${thinking}</think>${text}` : text;
}
