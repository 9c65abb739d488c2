import { z } from "zod";
import { type Fault, TunesmithError } from "../errors.ts";
import { type Message, textOf, thinkingOf } from "./message.ts";

export const thinkPolicySchema = z.enum(["require", "allow", "strip"]);
export type ThinkPolicy = z.infer<typeof thinkPolicySchema>;

const OPEN = "<think>";
const CLOSE = "</think>";
const UNOPENED = `has ${CLOSE} without ${OPEN}`;

/** Describes what is wrong with a text's think tags. Returns undefined for no tags or one well-ordered pair. */
export function thinkTagFault(text: string): string | undefined {
  if (!hasThinkTag(text)) return undefined;
  const opens = text.split(OPEN).length - 1;
  const closes = text.split(CLOSE).length - 1;
  if (opens > 1) return `has ${opens} ${OPEN} tags`;
  if (closes > 1) return `has ${closes} ${CLOSE} tags`;
  if (opens > closes) return `never closes ${OPEN}`;
  if (closes > opens) return UNOPENED;
  return text.indexOf(CLOSE) < text.indexOf(OPEN) ? `has ${CLOSE} before ${OPEN}` : undefined;
}

/**
 * Separates reasoning from the answer, and trims both. Text before a lone closing tag is reasoning, because the opening
 * tag may have been in the prompt. Text after a lone opening tag, as in a truncated reply, is reasoning too.
 */
export function extractThinking(tagged: string): { thinking: string; text: string } {
  if (!hasThinkTag(tagged)) return { thinking: "", text: tagged.trim() };
  let thinking = "";
  let text = "";
  let inside = !tagged.split(CLOSE, 1)[0]?.includes(OPEN) && tagged.includes(CLOSE);
  for (const piece of tagged.split(/(<\/?think>)/)) {
    if (piece === OPEN || piece === CLOSE) inside = piece === OPEN;
    else if (inside) thinking += piece;
    else text += piece;
  }
  return { thinking: thinking.trim(), text: text.trim() };
}

export function hasThinkTag(text: string): boolean {
  return text.includes(OPEN) || text.includes(CLOSE);
}

/** Removes the reasoning from a text. A text without think tags is returned unchanged. */
export function stripThinking(text: string): string {
  return hasThinkTag(text) ? extractThinking(text).text : text;
}

/**
 * Applies a think policy to a chat's replies, whether their reasoning is in tags or in thinking parts. `strip` removes
 * the reasoning and requires an answer to remain, `allow` requires well-formed tags, and `require` also requires
 * reasoning. Throws `invalid_data`, listing every violation.
 */
export function applyThinkPolicy(messages: readonly Message[], policy: ThinkPolicy): readonly Message[] {
  const faults = messages.flatMap((message, index): Fault[] => {
    const fault = message.role === "assistant" && replyFault(message, policy);
    return fault ? [{ where: `messages[${index}]`, message: fault }] : [];
  });
  if (faults.length > 0) {
    const listed = faults.map(({ where, message }) => `${where} ${message}`).join(" ");
    throw new TunesmithError("invalid_data", listed, { faults });
  }
  if (policy !== "strip") return messages;
  return messages.map((message) =>
    message.role === "assistant" ? { ...message, content: stripThinking(textOf(message)) } : message,
  );
}

/** Describes how a reply violates the policy and how to fix it, or returns undefined for a valid reply. */
function replyFault(reply: Message, policy: ThinkPolicy): string | undefined {
  const tagged = textOf(reply);
  const { thinking, text } = extractThinking(tagged);
  const silent = !text && !reply.tool_calls?.length;
  const unanswered = "has no answer after its reasoning. Add one, or remove the row.";
  if (policy === "strip") return silent && (hasThinkTag(tagged) || thinkingOf(reply)) ? unanswered : undefined;

  const form = `Write it as ${OPEN}reasoning${CLOSE}answer`;
  const orStrip = "or set `think: strip` to train on the answer alone";
  if (thinkingOf(reply) && hasThinkTag(tagged))
    return `has both a reasoning field and think tags. Keep one, ${orStrip}.`;
  const malformed = thinkTagFault(tagged);
  if (malformed === UNOPENED) {
    return `${malformed}, as when a model's prompt opened the block. Put ${OPEN} at the start of the reply, ${orStrip}.`;
  }
  if (malformed) return `${malformed}. ${form}, ${orStrip}.`;
  if (policy === "allow") return undefined;
  if (!thinking && !thinkingOf(reply).trim()) return `has no reasoning. ${form}, or set \`think: allow\`.`;
  if (thinking && !tagged.trimStart().startsWith(OPEN)) return `has text before ${OPEN}. ${form}.`;
  return silent ? unanswered : undefined;
}
