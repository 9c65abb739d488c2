import { z } from "zod";
import type { ServedChatRequest } from "../../../app/serving/chat-completions.ts";
import { messageList, messageSchema } from "../../../domain/chat/message.ts";
import { isRecord } from "../../../domain/collections.ts";
import { positiveInt } from "../../../domain/runs/spec.ts";

const jsonObject = z.record(z.string(), z.unknown());

/** Maps OpenAI's `developer` role to `system`, and uses an earlier reply's `refusal` when it has no content. */
const openAiMessageSchema = z.preprocess((message) => {
  if (!isRecord(message)) return message;
  const role = message.role === "developer" ? "system" : message.role;
  return { ...message, role, content: message.content ?? message.refusal };
}, messageSchema);

const toolSchema = z.object({
  type: z.literal("function"),
  function: z.object({
    name: z.string().min(1),
    description: z.string().optional(),
    parameters: jsonObject.optional(),
  }),
});

const responseFormatSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }),
  z.object({ type: z.literal("json_object") }),
  z.object({ type: z.literal("json_schema"), json_schema: z.object({ schema: jsonObject.default({}) }) }),
]);

const UNSUPPORTED = "this is not supported. Leave it out.";
const stopSchema = z.string().min(1).max(1000);

/** Unknown keys are ignored, since clients send many harmless ones. Keys that ask for unsupported features fail. */
export const completionRequestSchema = z.looseObject({
  model: z.string().min(1),
  messages: messageList(openAiMessageSchema),
  max_completion_tokens: positiveInt.nullish(),
  max_tokens: positiveInt.nullish(),
  temperature: z.number().min(0).nullish(),
  top_p: z.number().positive().max(1).nullish(),
  top_k: positiveInt.nullish(),
  stop: z.union([stopSchema, z.array(stopSchema).max(16)]).nullish(),
  n: positiveInt.max(128).nullish(),
  seed: z.int().nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  tools: z.array(toolSchema).nullish(),
  tool_choice: z.enum(["auto", "none"], "a tool cannot be forced. Use auto or none, or a response_format.").nullish(),
  response_format: responseFormatSchema.nullish(),
  frequency_penalty: z.literal(0, UNSUPPORTED).nullish(),
  presence_penalty: z.literal(0, UNSUPPORTED).nullish(),
  logprobs: z.boolean().nullish(),
  top_logprobs: z.int().min(0).max(20).nullish(),
  logit_bias: jsonObject.refine((bias) => Object.keys(bias).length === 0, UNSUPPORTED).nullish(),
  functions: z.null("use `tools`.").optional(),
});
export type ChatCompletionRequest = z.infer<typeof completionRequestSchema>;

/** Seeds are reduced to this range because some back ends need an int32, and each of up to 128 choices adds one. */
const SEED_RANGE = 2 ** 31 - 128;

export function toServedChat(body: ChatCompletionRequest): ServedChatRequest {
  return {
    model: body.model,
    count: body.n ?? 1,
    messages: body.messages,
    tools: body.tool_choice === "none" ? undefined : (body.tools ?? undefined),
    generation: {
      max_tokens: body.max_completion_tokens ?? body.max_tokens ?? undefined,
      temperature: body.temperature ?? undefined,
      top_p: body.top_p ?? undefined,
      top_k: body.top_k ?? undefined,
      stop: body.stop ? [body.stop].flat() : undefined,
    },
    seed: body.seed == null ? undefined : ((body.seed % SEED_RANGE) + SEED_RANGE) % SEED_RANGE,
    schema: schemaOf(body),
    logprobs: body.logprobs ? { top: body.top_logprobs ?? 0 } : undefined,
  };
}

function schemaOf({ response_format: format }: ChatCompletionRequest): ServedChatRequest["schema"] {
  if (format?.type === "json_schema") return format.json_schema.schema;
  return format?.type === "json_object" ? { type: "object" } : undefined;
}
