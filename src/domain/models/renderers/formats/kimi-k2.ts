import { type Message, type ToolCall, textOf } from "../../../chat/message.ts";
import type { ChatFormat, MessageContext, QuoteControlTokens, RenderedTurn } from "../chat-format.ts";
import { dumpsSorted } from "../python.ts";
import { readReasoning, splitThinking } from "../reasoning.ts";
import { afterLastAnswer, answeredCall, callsInSection, toParsedMessage } from "../tool-calls.ts";
import { typescriptDeclarations } from "./kimi-declarations.ts";

const DEFAULT_SYSTEM = "You are Kimi, an AI assistant created by Moonshot AI.";
const END = "<|im_end|>";
const ASSISTANT = "<|im_assistant|>assistant<|im_middle|>";
const CALL = "<|tool_call_begin|>";
const CALL_REST = /^(.*?)<\|tool_call_argument_begin\|>(.*?)<\|tool_call_end\|>/s;

const systemHeader = (name: string): string => `<|im_system|>${name}<|im_middle|>`;
const turn = (header: string, text: string): RenderedTurn => ({ header, body: text + END });

/** `k2` is Kimi K2 Thinking. The others are the modes of K2.5 and K2.6. */
type KimiMode = "k2" | "thinking" | "disable_thinking" | "preserve_thinking";

/**
 * The Kimi K2 format. Reasoning stays in the history for as long as the model keeps calling tools. Since K2.5, the
 * prompt opens the think block, tools are declared in TypeScript, and there is no default system message.
 */
export function kimiK2(mode: KimiMode, quote: QuoteControlTokens): ChatFormat {
  const prefill = mode === "k2" ? [] : [mode === "disable_thinking" ? "<think></think>" : "<think>"];
  const declare = mode === "k2" ? dumpsSorted : typescriptDeclarations;

  function replyBody(reply: Message, { followsLastAnswer }: MessageContext): string {
    const { thinking, text } = splitThinking(reply, quote);
    const calls = (reply.tool_calls ?? []).map(
      (call, i) =>
        `${CALL}${quote(callId(call, i))}<|tool_call_argument_begin|>${quote(call.function.arguments)}<|tool_call_end|>`,
    );
    const section = calls.length > 0 ? `<|tool_calls_section_begin|>${calls.join("")}<|tool_calls_section_end|>` : "";
    return `<think>${followsLastAnswer || mode === "preserve_thinking" ? thinking : ""}</think>${text}${section}`;
  }

  function resultHeader(result: Message, place: MessageContext): string {
    const answered = answeredCall(place);
    const id = answered ? callId(answered.call, answered.position) : (result.tool_call_id ?? "");
    return `${systemHeader(quote(result.name || "tool"))}## Return of ${quote(id)}\n`;
  }

  return {
    markers: ["<|im_system|>", "<|im_user|>", "<|im_assistant|>", "<|im_middle|>"],
    stop: [END],
    forbidsThinking: mode === "disable_thinking",
    opening(system, tools, [first]) {
      const declared = tools.length > 0 ? [turn(systemHeader("tool_declare"), quote(declare(tools)))] : [];
      const name = (system !== undefined && first?.name) || "system";
      const text = system ?? (mode === "k2" ? DEFAULT_SYSTEM : undefined);
      return [
        ...declared.map((opening) => ({ ...opening, isSystem: false })),
        ...(text === undefined ? [] : [{ ...turn(systemHeader(quote(name)), text), isSystem: true }]),
      ];
    },
    turn(message, place) {
      const { role, name } = message;
      if (role === "tool") return turn(resultHeader(message, place), quote(textOf(message)));
      // The generation prompt has no speaker name, so the last reply of a training example must not have one either.
      const isSampled = role === "assistant" && place.isLast;
      const header = `<|im_${role}|>${quote((!isSampled && name) || role)}<|im_middle|>`;
      return turn(header, role === "assistant" ? replyBody(message, place) : quote(textOf(message)));
    },
    generationPrefix: () => [ASSISTANT, ...prefill],
    turnStart: afterLastAnswer,
    parseReply(sampled) {
      // A model that tinker-cookbook trained on text with think tags writes an empty think block before the real one.
      const { thinking, text } = readReasoning(sampled.replace(/^<think><\/think>(?=<think>)/, ""));
      const [said = "", ...sections] = text.split(/<\|tool_calls?_section_begin\|>/);
      const calls = sections
        .flatMap((section) => callsInSection(section, CALL, CALL_REST))
        .map((call) => ({ ...call, id: call.name, name: nameInId(call.name ?? "") }));
      return toParsedMessage({ thinking, text: said }, calls);
    },
  };
}

function nameInId(id: string): string | undefined {
  return /^(?:functions\.)?(.+):\d+$/s.exec(id)?.[1];
}

/** Kimi's format names the function only in the call id, so an id without the name, such as `call_7`, is replaced. */
function callId({ id, function: { name } }: ToolCall, position: number): string {
  return id && nameInId(id) === name ? id : `functions.${name}:${position}`;
}
