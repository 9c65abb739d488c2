/** Lets any chat format use tools, by writing them into the text of its messages in Qwen's syntax. */
import { type Message, type Tool, textOf, thinkingOf, withThinking } from "../../chat/message.ts";
import type { Tokenizer } from "../../chat/tokens.ts";
import type { CallFormat } from "../constraint.ts";
import { type Renderer, THINK_TAGS } from "./renderer.ts";
import { toParsedMessage } from "./tool-calls.ts";
import { readTaggedCalls, taggedCalls, taggedResult, withTaggedTools } from "./tool-tags.ts";

/** There is one call in a reply, because a model that was not trained on this syntax tends to repeat it without end. */
export const CALL_AS_TEXT: CallFormat = {
  open: '<tool_call>\n{"name": "',
  afterName: '", "arguments": ',
  close: "}\n</tool_call>",
  tag: "<tool_call>",
};

/** The renderer escapes the whole of each message later. */
const noQuoting = (text: string): string => text;

/** Declares the tools in the system message, writes calls into their replies, and makes results the user's turns. */
export function withToolsAsText(messages: readonly Message[], tools: readonly Tool[]): Message[] {
  const chat: Message[] = [];
  for (const [index, message] of messages.entries()) {
    const { role } = message;
    const text = role === "tool" ? taggedResult(textOf(message)) : textOf(message);
    const previous = messages[index - 1]?.role === "tool" ? chat.at(-1) : undefined;
    if (role === "assistant" && message.tool_calls?.length) {
      const said = `${text}${text && "\n"}${taggedCalls(message, index, noQuoting)}`;
      chat.push({ role, content: withThinking(thinkingOf(message), said) });
    } else if (previous && (role === "tool" || role === "user")) {
      // Many templates refuse two turns of the user in a row.
      chat[chat.length - 1] = { role: "user", content: `${textOf(previous)}\n${text}` };
    } else chat.push(role === "tool" ? { role: "user", content: text } : message);
  }
  if (tools.length === 0) return chat;
  const system = chat[0]?.role === "system" ? chat.shift() : undefined;
  return [{ role: "system", content: withTaggedTools(system && textOf(system), tools, noQuoting) }, ...chat];
}

/** The renderer, changed to read the calls that a model writes as text. */
export function readingCallsAsText(renderer: Renderer, tokenizer: Tokenizer): Renderer {
  return {
    ...renderer,
    parseReply(tokens) {
      const { message, ending } = renderer.parseReply(tokens);
      const thinking = thinkingOf(message);
      const sampled = tokenizer.decode(tokens);
      // The calls are read from the tokens, since a format with the same tag and another syntax has removed them.
      const answer = thinking ? sampled.split((renderer.thinkTags ?? THINK_TAGS).close).slice(1) : [sampled];
      const { text } = readTaggedCalls(textOf(message));
      return { ...toParsedMessage({ thinking, text }, readTaggedCalls(answer.join("")).calls), ending };
    },
  };
}
