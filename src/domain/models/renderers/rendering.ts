import { z } from "zod";
import { type Message, messagesSchema, type Tool } from "../../chat/message.ts";
import { orTooLong, TextTooLong, type Tokens } from "../../chat/tokens.ts";
import type { ModelFormat } from "../model-format.ts";
import type { Example } from "./renderer.ts";
import { rendererNameSchema } from "./renderers.ts";
import { spanSchema, spansOf } from "./spans.ts";
import { trainOnSchema } from "./train-on.ts";

const namedSchema = z.object({ name: z.string().min(1) });

/** Read as a record, which keeps the order of its keys: renderers write a declaration out as it is. */
const toolSchema = z
  .record(z.string(), z.unknown())
  .refine((tool) => namedSchema.safeParse(tool.function ?? tool).success, "a tool needs a function with a name")
  .transform((tool) => ({ type: "function", ...(tool.function ? tool : { function: tool }) }) as Tool);

export const renderRequestSchema = z.strictObject({
  model: z.string().min(1).describe("Only its tokenizer files are needed"),
  renderer: rendererNameSchema.optional().describe("Chosen from the model by default"),
  messages: messagesSchema,
  tools: z.array(toolSchema).optional().describe("As OpenAI declares them, or bare functions"),
  train_on: trainOnSchema.default("all_assistant_messages"),
});
export type RenderRequest = z.infer<typeof renderRequestSchema>;

export const renderingSchema = z.object({
  renderer: z.string(),
  tokens: z.array(z.int()).describe("Not shifted"),
  weights: z.array(z.number()).describe("1 for each trained token, otherwise 0"),
  prompt_tokens: z.array(z.int()).describe("The generation prompt, without a final assistant message"),
  text: z.string(),
  spans: z.array(spanSchema),
});
export type Rendering = z.infer<typeof renderingSchema>;

export function renderChat(format: ModelFormat, { messages, tools, train_on }: RenderRequest): Rendering {
  const { renderer, rendererName, profile } = format;
  const example = renderer.supervisedExample(messages, train_on, tools);
  const prompt = messages.at(-1)?.role === "assistant" ? messages.slice(0, -1) : messages;
  return {
    renderer: rendererName,
    tokens: [...example.tokens],
    weights: [...example.weights],
    prompt_tokens: [...renderer.generationPrompt(prompt, tools)],
    text: profile.tokenizer.decode(example.tokens),
    spans: spansOf(example, profile.tokenizer),
  };
}

/** A prompt's tokens or, if it has `limit` of them or more, its length in words such as "9000 tokens". */
export type RenderedPrompt =
  { readonly tokens: Tokens; readonly tooLong?: undefined } | { readonly tokens?: undefined; readonly tooLong: string };

export function renderPrompt(
  { renderer }: Pick<ModelFormat, "renderer">,
  messages: readonly Message[],
  tools: readonly Tool[] = [],
  limit = Number.POSITIVE_INFINITY,
): RenderedPrompt {
  const tokens = orTooLong(() => renderer.generationPrompt(messages, tools.length > 0 ? tools : undefined));
  if (tokens instanceof TextTooLong) return { tooLong: `at least ${tokens.fewestTokens} tokens` };
  return tokens.length < limit ? { tokens } : { tooLong: `${tokens.length} tokens` };
}

/** The chat with one more reply, which alone has weight. */
export function renderReply(
  { renderer }: Pick<ModelFormat, "renderer">,
  messages: readonly Message[],
  reply: string,
  tools?: readonly Tool[],
): Example {
  return renderer.supervisedExample(
    [...messages, { role: "assistant", content: reply }],
    "last_assistant_message",
    tools,
  );
}
