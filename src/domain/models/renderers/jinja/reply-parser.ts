import type { Message, Tool } from "../../../chat/message.ts";
import { unlessInvalid } from "../../../errors.ts";
import type { ParsedMessage } from "../chat-format.ts";
import type { ThinkingAndText } from "../reasoning.ts";
import { THINK_TAGS, type ThinkTags } from "../renderer.ts";
import { toParsedMessage } from "../tool-calls.ts";
import { callSyntax } from "./call-syntax.ts";
import type { ApplyChatTemplate } from "./chat-template.ts";
import {
  ANSWER,
  PLAIN_REPLY,
  QUESTION,
  REASONED_REPLY,
  replyCalling,
  THOUGHT,
  TOOL,
  tagsIn,
} from "./sample-replies.ts";

/** Gives a reply's text as a model would sample it, without its stop token. Undefined if the template refuses it. */
type WriteReply = (reply: Message, tools?: readonly Tool[]) => string | undefined;

export interface ReplyParser {
  /** The texts that divide a reply into its parts. */
  readonly markers: readonly string[];
  parse(sampled: string, stopped: boolean, tools: readonly Tool[]): ParsedMessage;
}

/** Finds the tags that a template puts around reasoning. Some write it only in a reply that calls a tool. */
export function thinkTagsOf(write: ApplyChatTemplate): ThinkTags {
  const prompt = write([QUESTION], { prompt: true });
  const answered = [REASONED_REPLY, { ...replyCalling({}), content: REASONED_REPLY.content }]
    .map((reply) => unlessInvalid(() => write([QUESTION, reply], { prompt: false })))
    .find((text) => text?.includes(THOUGHT));
  const [before = "", after = ""] = answered?.split(THOUGHT) ?? [];
  const [close] = tagsIn(after.split(ANSWER)[0] ?? "");
  if (!close || close === THINK_TAGS.close) return THINK_TAGS;
  const sampled = before.startsWith(prompt) ? before.slice(prompt.length).trim() : "";
  return { open: sampled || before.slice(before.lastIndexOf(tagsIn(before).at(-1) ?? "")).trim(), close };
}

/** Makes a parser for the replies that a template writes: reasoning, then text and tool calls. */
export function replyParser(write: WriteReply, { open, close }: ThinkTags): ReplyParser {
  const plain = write(PLAIN_REPLY) ?? ANSWER;
  // Inkling ends reasoning and text with the same token, so there only the opening tag shows which one it is.
  const needsOpen = plain.slice(plain.indexOf(ANSWER)).includes(close);

  /** The opening tag may have been in the prompt, and a truncated reply may lack the closing one. */
  function splitReasoning(sampled: string): ThinkingAndText {
    const isOpened = sampled.trimStart().startsWith(open);
    const rest = isOpened ? sampled.trimStart().slice(open.length) : sampled;
    const end = isOpened || !needsOpen ? rest.indexOf(close) : -1;
    if (end < 0) return isOpened ? { thinking: rest.trim(), text: "" } : { thinking: "", text: sampled };
    return { thinking: rest.slice(0, end).trim(), text: rest.slice(end + close.length).replace(/^\n+/, "") };
  }

  const [before = "", after = ""] = splitReasoning(plain).text.split(ANSWER);
  const [textOpen, textClose] = [tagsIn(before).length > 0 ? before.trim() : "", tagsIn(after)[0]];
  const otherTags = tagsIn(plain + (write(REASONED_REPLY) ?? ""));
  const calls = callSyntax((reply) => splitReasoning(write(reply, [TOOL]) ?? "").text, otherTags);

  /** Removes the tags that some formats put around the answer. A reply that is cut off or calls tools may have none. */
  function answerIn(text: string, mayLackText: boolean): string {
    const untilClose = (block: string): string => (textClose ? (block.split(textClose)[0] ?? "") : block);
    if (textOpen && text.includes(textOpen)) return text.split(textOpen).slice(1).map(untilClose).join("");
    return textOpen && mayLackText ? "" : untilClose(text);
  }

  return {
    markers: [open, close, textClose ?? [], calls?.marker ?? []].flat(),
    parse(sampled, stopped, tools) {
      const { thinking, text } = splitReasoning(sampled);
      const read = calls?.read(text, tools) ?? { text, calls: [] };
      return toParsedMessage({ thinking, text: answerIn(read.text, !stopped || read.calls.length > 0) }, read.calls);
    },
  };
}
