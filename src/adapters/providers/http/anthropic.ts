import { z } from "zod";
import { type Message, textOf } from "../../../domain/chat/message.ts";
import { refusePenalties } from "../../../domain/models/penalties.ts";
import type { ChatRequest } from "../../../ports/chat-model.ts";
import { deltaSchema, finishReasonOf, usageOf, usageSchema } from "../anthropic-wire.ts";
import { parseWire } from "../failures.ts";
import type { EventReader, ReplyBuilder } from "../reply-builder.ts";
import { withSchemaInPrompt } from "../strict-schema.ts";
import { argumentsOf, systemPrompt, turnsOf } from "../turns.ts";
import { withVersion } from "./connection.ts";
import type { ChatProtocol } from "./http-chat-model.ts";

/** Anthropic's API requires `max_tokens`, and every model allows this value. */
const DEFAULT_MAX_TOKENS = 4096;

const text = z.string().nullish();
const blockSchema = z.object({
  type: z.string(),
  text,
  thinking: text,
  id: text,
  name: text,
  input: z.unknown().optional(),
});

/** A whole response, or any event of a stream. */
const eventSchema = z.object({
  content: z.array(blockSchema).nullish(),
  stop_reason: text,
  usage: usageSchema.nullish(),
  message: z.object({ usage: usageSchema.nullish() }).nullish(),
  index: z.number().optional(),
  content_block: blockSchema.optional(),
  delta: deltaSchema.optional(),
});

export const anthropic: ChatProtocol = {
  baseUrl: "https://api.anthropic.com/v1",
  keyVariable: "ANTHROPIC_API_KEY",
  url: (baseUrl) => `${withVersion(baseUrl, "v1")}/messages`,
  headers: (key) => ({ "x-api-key": key, "anthropic-version": "2023-06-01" }),
  body(request, { model, stream }) {
    const { messages, tools, generation = {}, schema } = withSchemaInPrompt(request);
    refusePenalties([generation.frequency_penalty, generation.presence_penalty], "Anthropic's API");
    const declared = tools?.map(({ function: { name, description, parameters = { type: "object" } } }) => ({
      name,
      description,
      input_schema: parameters,
    }));
    return {
      model,
      system: systemPrompt(messages),
      messages: turnsOf(messages, blocksOf).map(({ fromModel, parts }) => ({
        role: fromModel ? "assistant" : "user",
        content: parts,
      })),
      tools: declared?.length ? declared : undefined,
      tool_choice: declared?.length ? toolChoiceOf(request) : undefined,
      max_tokens: generation.max_tokens ?? DEFAULT_MAX_TOKENS,
      temperature: generation.temperature,
      top_p: generation.top_p,
      top_k: generation.top_k,
      stop_sequences: generation.stop,
      output_config: schema && { format: { type: "json_schema", schema } },
      stream,
    };
  },
  reader,
};

function toolChoiceOf({ toolChoice = "auto", parallelToolCalls }: ChatRequest): object | undefined {
  if (toolChoice === "none") return { type: "none" };
  const single = parallelToolCalls === false && { disable_parallel_tool_use: true };
  if (toolChoice === "auto") return single ? { type: "auto", ...single } : undefined;
  return { ...(toolChoice === "required" ? { type: "any" } : { type: "tool", name: toolChoice.name }), ...single };
}

/** A message's reasoning is left out, because Anthropic's API accepts reasoning only with its signature. */
function blocksOf(message: Message): object[] {
  const said = textOf(message);
  if (message.role === "tool") return [{ type: "tool_result", tool_use_id: message.tool_call_id, content: said }];
  const calls = (message.tool_calls ?? []).map((call) => ({
    type: "tool_use",
    id: call.id,
    name: call.function.name,
    input: argumentsOf(call),
  }));
  return said ? [{ type: "text", text: said }, ...calls] : calls;
}

function reader(reply: ReplyBuilder): EventReader {
  let counts: z.infer<typeof usageSchema> = {};
  const toolBlocks = new Set<number | undefined>();
  return (raw) => {
    const { content, content_block: opened, delta, index, ...event } = parseWire(eventSchema, raw);
    for (const piece of [...(content ?? []), opened, delta]) {
      reply.addReasoning(piece?.thinking);
      reply.addText(piece?.text);
    }
    for (const block of content ?? []) {
      if (block.type === "tool_use") reply.addToolCall({ ...block, arguments: JSON.stringify(block.input) });
    }
    if (opened?.type === "tool_use") toolBlocks.add(index);
    if (toolBlocks.has(index)) reply.addToolCall({ ...opened, arguments: delta?.partial_json }, index);

    // Token counts are running totals. A later event omits, or sets to null, the counts that it does not update.
    const updates = Object.entries(event.usage ?? event.message?.usage ?? {}).filter(([, count]) => count != null);
    counts = { ...counts, ...Object.fromEntries(updates) };
    reply.usage = usageOf(counts);
    const stopReason = event.stop_reason ?? delta?.stop_reason;
    if (stopReason) reply.finishReason = finishReasonOf(stopReason);
  };
}
