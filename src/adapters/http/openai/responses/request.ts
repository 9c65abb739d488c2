import { z } from "zod";
import { type Message, messageList } from "../../../../domain/chat/message.ts";
import { positiveInt } from "../../../../domain/runs/spec.ts";
import { chatMetadataSchema } from "../../../../domain/serving/stored-chat.ts";
import { type ChatCompletionRequest, samplingKeysSchema, UNSUPPORTED } from "../request.ts";
import { inputItemSchema } from "./input-items.ts";

const jsonObject = z.record(z.string(), z.unknown());

const toolSchema = z.discriminatedUnion(
  "type",
  [
    z.object({
      type: z.literal("function"),
      name: z.string().min(1),
      description: z.string().nullish(),
      parameters: jsonObject.nullish(),
      strict: z.boolean().nullish(),
    }),
  ],
  "only function tools are supported. This server runs no tools of its own, such as web search or a code interpreter.",
);

const functionChoiceSchema = z.object({ type: z.literal("function"), name: z.string().min(1) });

const toolChoiceSchema = z.union([
  z.string().pipe(z.enum(["auto", "none", "required"])),
  z.discriminatedUnion("type", [
    functionChoiceSchema,
    z.object({
      type: z.literal("allowed_tools"),
      mode: z.enum(["auto", "required"]),
      tools: z.array(functionChoiceSchema).min(1),
    }),
  ]),
]);

const formatSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }),
  z.object({ type: z.literal("json_object") }),
  z.looseObject({ type: z.literal("json_schema"), schema: jsonObject }),
]);

const unsupported = (advice: string) => z.null(`this is not supported. ${advice}`).optional();

/** As in chat completions, unknown keys are ignored, and keys that ask for unsupported features fail. */
export const responseRequestSchema = z.looseObject({
  ...samplingKeysSchema.omit({ n: true, stream_options: true }).shape,
  input: z.union([z.string(), messageList(inputItemSchema)], "expected text, or a list of items."),
  instructions: z.string().nullish(),
  previous_response_id: z.string().nullish().describe("A response that was made with `store: true`"),
  store: z.boolean().nullish().describe("Whether to keep the response. Unlike at OpenAI, the default is false"),
  metadata: chatMetadataSchema.nullish(),
  max_output_tokens: positiveInt.nullish(),
  top_k: positiveInt.nullish(),
  include: z.array(z.string()).nullish().describe("Only `message.output_text.logprobs` adds anything"),
  top_logprobs: z.int().min(0).max(20).nullish(),
  tools: z.array(toolSchema).nullish(),
  tool_choice: toolChoiceSchema.nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  reasoning: z
    .object({ summary: z.string().nullish() })
    .nullish()
    .describe("With any `summary`, the whole reasoning is given as the summary"),
  text: z.object({ format: formatSchema.nullish() }).nullish(),
  background: z.literal(false, "this is not supported. Leave it out, and use `stream` for a long reply.").nullish(),
  truncation: z.literal("disabled", "input is never dropped to fit the model. Leave this out.").nullish(),
  conversation: unsupported("Send the earlier items, or use `store` and `previous_response_id`."),
  prompt: unsupported("Send the prompt's text as `instructions`."),
  context_management: z.null(UNSUPPORTED).optional(),
  moderation: z.null(UNSUPPORTED).optional(),
});
export type ResponseRequest = z.infer<typeof responseRequestSchema>;

/** The chat completion request that asks the same of a model. */
export function toCompletionRequest(body: ResponseRequest, messages: Message[]): ChatCompletionRequest {
  const { model, temperature, top_p, top_k, stop, seed, frequency_penalty, presence_penalty } = body;
  const format = body.text?.format;
  return {
    ...{ model, temperature, top_p, top_k, stop, seed, frequency_penalty, presence_penalty },
    messages,
    max_completion_tokens: body.max_output_tokens,
    logprobs: body.include?.includes("message.output_text.logprobs"),
    top_logprobs: body.top_logprobs,
    response_format: format?.type === "json_schema" ? { type: format.type, json_schema: format } : format,
    parallel_tool_calls: body.parallel_tool_calls,
    ...toolSettingsOf(body),
  };
}

function toolSettingsOf({ tools, tool_choice }: ResponseRequest): Pick<ChatCompletionRequest, "tools" | "tool_choice"> {
  const declared = tools?.map(({ type, name, description, parameters, strict }) => ({
    type,
    function: {
      name,
      ...(description && { description }),
      ...(parameters && { parameters }),
      strict: strict ?? undefined,
    },
  }));
  if (tool_choice == null || typeof tool_choice === "string") return { tools: declared, tool_choice };
  if (tool_choice.type === "function") {
    return { tools: declared, tool_choice: { type: "function", function: { name: tool_choice.name } } };
  }
  const allowed = new Set(tool_choice.tools.map(({ name }) => name));
  return { tools: declared?.filter((tool) => allowed.has(tool.function.name)), tool_choice: tool_choice.mode };
}
