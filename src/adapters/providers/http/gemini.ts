import { z } from "zod";
import { type Message, textOf } from "../../../domain/chat/message.ts";
import type { ToolChoice } from "../../../domain/chat/tool-choice.ts";
import type { FinishReason } from "../../../ports/chat-model.ts";
import { finishReasonIn, parseWire } from "../failures.ts";
import type { ReplyBuilder } from "../reply-builder.ts";
import { argumentsOf, systemPrompt, turnsOf } from "../turns.ts";
import { withVersion } from "./connection.ts";
import type { ChatProtocol } from "./http-chat-model.ts";

/** Gemini 3 requires a signature on each earlier tool call. Signatures are not stored, so this placeholder is sent. */
const NO_SIGNATURE = "skip_thought_signature_validator";

const text = z.string().optional();
const count = z.number().optional();
const partSchema = z.object({
  text,
  thought: z.boolean().optional(),
  functionCall: z.object({ id: text, name: text, args: z.unknown().optional() }).optional(),
});

/** A stream's events have the shape of a whole response. */
const eventSchema = z.object({
  candidates: z
    .array(z.object({ content: z.object({ parts: z.array(partSchema).optional() }).optional(), finishReason: text }))
    .optional(),
  promptFeedback: z.object({ blockReason: text }).optional(),
  usageMetadata: z
    .object({ promptTokenCount: count, candidatesTokenCount: count, thoughtsTokenCount: count })
    .optional(),
});

/** The finish reasons of a finished reply. Any other, such as MALFORMED_FUNCTION_CALL, is a failed attempt. */
const FINISH_REASONS: Readonly<Record<string, FinishReason>> = {
  STOP: "stop",
  MAX_TOKENS: "length",
  // The reply is longer than one request can return. A retry would cost as much and stop at the same place.
  CONTINUATION: "length",
  SAFETY: "refusal",
  RECITATION: "refusal",
  LANGUAGE: "refusal",
  BLOCKLIST: "refusal",
  PROHIBITED_CONTENT: "refusal",
  SPII: "refusal",
};

export const gemini: ChatProtocol = {
  baseUrl: "https://generativelanguage.googleapis.com/v1beta",
  keyVariable: "GEMINI_API_KEY",
  url(baseUrl, { model, stream }) {
    const id = encodeURIComponent(model.replace(/^models\//, ""));
    const method = stream ? "streamGenerateContent?alt=sse" : "generateContent";
    return `${withVersion(baseUrl, "v1beta")}/models/${id}:${method}`;
  },
  headers: (key) => ({ "x-goog-api-key": key }),
  body({ messages, tools = [], toolChoice = "auto", generation = {}, seed, schema }) {
    const system = systemPrompt(messages);
    const functionDeclarations = tools.map(({ function: { name, description, parameters } }) => ({
      name,
      description,
      parametersJsonSchema: parameters,
    }));
    return {
      systemInstruction: system && { parts: [{ text: system }] },
      contents: turnsOf(messages, (message) => partsOf(message, messages)).map(({ fromModel, parts }) => ({
        role: fromModel ? "model" : "user",
        parts,
      })),
      tools: tools.length > 0 ? [{ functionDeclarations }] : undefined,
      toolConfig: tools.length > 0 && toolChoice !== "auto" ? toolConfigOf(toolChoice) : undefined,
      generationConfig: {
        maxOutputTokens: generation.max_tokens,
        temperature: generation.temperature,
        topP: generation.top_p,
        topK: generation.top_k,
        frequencyPenalty: generation.frequency_penalty,
        presencePenalty: generation.presence_penalty,
        stopSequences: generation.stop,
        // Gemini's seed is a signed 32-bit integer.
        seed: seed && seed % 2 ** 31,
        responseMimeType: schema && "application/json",
        responseJsonSchema: schema,
      },
    };
  },
  reader: (reply) => (event) => read(parseWire(eventSchema, event), reply),
};

function toolConfigOf(choice: Exclude<ToolChoice, "auto">): object {
  const allowedFunctionNames = typeof choice === "object" ? [choice.name] : undefined;
  return { functionCallingConfig: { mode: choice === "none" ? "NONE" : "ANY", allowedFunctionNames } };
}

function partsOf(message: Message, chat: readonly Message[]): object[] {
  const said = textOf(message);
  if (message.role === "tool") {
    // Gemini matches a tool result to its call by the tool's name.
    const earlier = chat.slice(0, chat.indexOf(message)).flatMap(({ tool_calls = [] }) => tool_calls);
    const name = message.name ?? earlier.findLast(({ id }) => id === message.tool_call_id)?.function.name;
    return [{ functionResponse: { name, response: { output: said } } }];
  }
  const calls = (message.tool_calls ?? []).map((call) => ({
    functionCall: { name: call.function.name, args: argumentsOf(call) },
    thoughtSignature: NO_SIGNATURE,
  }));
  return said ? [{ text: said }, ...calls] : calls;
}

function read({ candidates, promptFeedback, usageMetadata }: z.infer<typeof eventSchema>, reply: ReplyBuilder): void {
  const { content, finishReason } = candidates?.[0] ?? {};
  for (const { text, thought, functionCall } of content?.parts ?? []) {
    if (functionCall) reply.addToolCall({ ...functionCall, arguments: JSON.stringify(functionCall.args) });
    else if (thought) reply.addReasoning(text);
    else reply.addText(text);
  }
  const { promptTokenCount, candidatesTokenCount = 0, thoughtsTokenCount = 0 } = usageMetadata ?? {};
  if (promptTokenCount !== undefined) {
    reply.usage = { inputTokens: promptTokenCount, outputTokens: candidatesTokenCount + thoughtsTokenCount };
  }
  if (promptFeedback?.blockReason) reply.finishReason = "refusal";
  if (finishReason) reply.finishReason = finishReasonIn(FINISH_REASONS, finishReason);
}
