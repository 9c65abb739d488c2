/** Chats that show whether a chat template gives the same text as a renderer. */

import type { Message, Tool } from "../../chat/message.ts";
import type { Tokens } from "../../chat/tokens.ts";
import { unlessInvalid } from "../../errors.ts";
import type { ModelChatFormat } from "../../models/model-format.ts";
import type { ModelProfile } from "../../models/model-profile.ts";
import { compileJinja } from "../../models/renderers/jinja/interpreter.ts";
import type { RenderSampleChat, SampleChat } from "./renderer-template.ts";

const USER: Message = { role: "user", content: "Is it cold in 北京?" };
export const PLAIN_CHATS: readonly SampleChat[] = [
  { messages: [USER] },
  { messages: [{ role: "system", content: "Be brief." }, USER, { role: "assistant", content: "Yes." }, USER] },
];
const WEATHER: Tool = {
  type: "function",
  function: {
    name: "weather",
    description: "Looks it up",
    parameters: { type: "object", properties: { city: { type: "string", description: "Its name" } } },
  },
};
export const TOOL_CHAT: SampleChat = {
  tools: [WEATHER],
  messages: [
    USER,
    {
      role: "assistant",
      content: "",
      tool_calls: [
        { type: "function", id: "functions.weather:0", function: { name: "weather", arguments: '{"city": "北京"}' } },
      ],
    },
    { role: "tool", tool_call_id: "functions.weather:0", content: '{"sky": "clear"}' },
  ],
};

export function tokensOfSample(
  { renderer }: ModelChatFormat,
  { messages, tools, finished }: SampleChat,
): Tokens | undefined {
  const declared = tools?.length ? tools : undefined;
  return unlessInvalid(() =>
    finished
      ? renderer.supervisedExample(messages, "all_messages", declared).tokens
      : renderer.generationPrompt(messages, declared),
  );
}

/** Returns a function that says whether a template gives a chat the text that `write` does, if `write` accepts it. */
export function agreementWith(
  write: RenderSampleChat,
  profile: ModelProfile,
  date: string,
): (template: string, chat: SampleChat) => boolean {
  return (template, chat) => {
    const wanted = write(chat);
    return wanted === undefined || wanted === runTemplate(template, chat, profile, date);
  };
}

/**
 * Renders a template with the variables that transformers passes. Returns undefined if the template rejects the chat.
 */
function runTemplate(source: string, chat: SampleChat, profile: ModelProfile, date: string): string | undefined {
  const messages = chat.messages.map(({ tool_calls, ...message }) => ({
    ...message,
    ...(tool_calls && {
      tool_calls: tool_calls.map((call) => ({
        ...call,
        function: { ...call.function, arguments: JSON.parse(call.function.arguments) },
      })),
    }),
  }));
  try {
    const variables = { ...profile.namedTokens, messages, tools: chat.tools ?? null, add_generation_prompt: true };
    return compileJinja(source, date)(variables);
  } catch {
    return undefined;
  }
}
