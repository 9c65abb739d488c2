import { type Message, type Tool, textOf, thinkingOf } from "../../chat/message.ts";
import type { Tokens } from "../../chat/tokens.ts";
import type { ModelProfile } from "../model-profile.ts";
import { inThinkTags, readReasoning } from "./reasoning.ts";
import type { Renderer } from "./renderer.ts";
import { checkRoles } from "./renderer.ts";
import { toParsedMessage } from "./tool-calls.ts";
import { readTaggedCalls, taggedCalls, taggedResult, withTaggedTools } from "./tool-tags.ts";
import { trainedMessages } from "./train-on.ts";

const STOP = "\n\nUser:";
/** A tool result is rendered as a user turn, so that a tool call ends with the same stop text as any other reply. */
const HEADERS = { system: "System:", user: "User:", assistant: "Assistant:", tool: "User:" };

/** This format needs no escaping, because each body is encoded as plain text. */
const noQuoting = (text: string): string => text;

/**
 * The plain `User: Hi\n\nAssistant: Yo\n\n` format, for base models, which were never trained on chat tokens. It needs
 * no control token and can express every chat, so it is the fallback for any model.
 */
export function roleColon({ tokenizer, bosId, eosIds }: ModelProfile): Renderer {
  const bos = bosId === undefined ? [] : [bosId];
  const header = (role: Message["role"]): Tokens => tokenizer.encode(HEADERS[role]);

  /** Renders a turn for each message. Tool declarations join the system message, or get their own system turn. */
  function turnsOf(messages: readonly Message[], tools: readonly Tool[] = []): { header: Tokens; body: Tokens }[] {
    checkRoles(messages);
    const turns = messages.map((message, index) => ({ role: message.role, text: bodyText(message, index) }));
    if (tools.length > 0) {
      const system = turns[0]?.role === "system" ? turns.shift()?.text : undefined;
      turns.unshift({ role: "system", text: withTaggedTools(system, tools, noQuoting) });
    }
    return turns.map(({ role, text }) => ({ header: header(role), body: tokenizer.encodePlain(` ${text}\n\n`) }));
  }

  return {
    stop: [STOP],

    supervisedExample(messages, trainOn, tools) {
      const trained = trainedMessages(messages, trainOn);
      const turns = turnsOf(messages, tools);
      const trainsAll = trainOn === "all_messages" || trainOn === "all_tokens";
      const pieces = turns.flatMap((turn, position) => {
        const i = position - (turns.length - messages.length);
        const endsCall = trained[i - 1] && messages[i - 1]?.tool_calls?.length && messages[i]?.role === "tool";
        return [
          { tokens: turn.header, trained: trainOn === "all_tokens" || Boolean(endsCall) },
          { tokens: turn.body, trained: trained[i] ?? trainsAll },
        ];
      });
      pieces.unshift({ tokens: bos, trained: false });
      // The next header completes the stop text, so the model has to learn to write it.
      if (messages.at(-1)?.role === "assistant")
        pieces.push({ tokens: header("user"), trained: trained.at(-1) === true });
      return {
        tokens: pieces.flatMap((piece) => piece.tokens),
        weights: pieces.flatMap((piece) => piece.tokens.map(() => (piece.trained ? 1 : 0))),
      };
    },

    generationPrompt: (messages, tools) =>
      [bos, ...turnsOf(messages, tools).flatMap((turn) => [turn.header, turn.body]), header("assistant")].flat(),

    parseReply(tokens) {
      const eos = tokens.findIndex((token) => eosIds.includes(token));
      const [sampled = "", ...afterStop] = tokenizer.decode(eos < 0 ? tokens : tokens.slice(0, eos)).split(STOP);
      const ending = afterStop.length > 0 ? "stop_sequence" : eos < 0 ? "malformed" : "eos";
      const body = (ending === "stop_sequence" ? sampled : sampled.replace(/\n\n$/, "")).replace(/^ /, "");
      const { thinking, text: said } = body.startsWith("<think>") ? readReasoning(body) : { thinking: "", text: body };
      const { text, calls } = readTaggedCalls(said);
      return { ...toParsedMessage({ thinking, text }, calls), ending };
    },
  };
}

function bodyText(message: Message, index: number): string {
  const text = textOf(message);
  if (message.role === "tool") return taggedResult(text);
  const calls = taggedCalls(message, index, noQuoting);
  return inThinkTags({ thinking: thinkingOf(message), text: text + (text && calls && "\n") + calls });
}
