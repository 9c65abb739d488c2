import { z } from "zod";
import { messagesSchema, type Tool } from "../../chat/message.ts";
import { sharedPrefixLength, type Tokenizer } from "../../chat/tokens.ts";
import type { ModelChatFormat } from "../model-format.ts";
import type { TokenizedExample } from "./renderer.ts";
import { rendererNameSchema } from "./renderers.ts";
import { trainOnSchema } from "./train-on.ts";

export const spanSchema = z.object({ text: z.string(), trained: z.boolean() });
export type TrainedSpan = z.infer<typeof spanSchema>;

/** Splits an example's text into trained and untrained spans. */
export function spansOf({ tokens, weights }: TokenizedExample, tokenizer: Tokenizer): TrainedSpan[] {
  const whole = tokenizer.decode(tokens);
  const spans: TrainedSpan[] = [];
  let start = 0;
  for (const [i, weight] of weights.entries()) {
    if (weight === weights[i + 1]) continue;
    // Decode the whole prefix, because SentencePiece drops the leading space of a span that is decoded alone.
    const end = sharedPrefixLength(tokenizer.decode(tokens.slice(0, i + 1)), whole);
    spans.push({ text: whole.slice(start, end), trained: weight > 0 });
    start = end;
  }
  return spans;
}

const namedSchema = z.object({ name: z.string().min(1) });

/** A tool is parsed as a record to keep its key order, because renderers write the declaration out unchanged. */
const toolSchema = z
  .record(z.string(), z.unknown())
  .refine((tool) => namedSchema.safeParse(tool.function ?? tool).success, "a tool needs a function with a name")
  .transform((tool) => ({ type: "function", ...(tool.function ? tool : { function: tool }) }) as Tool);

export const renderRequestSchema = z.strictObject({
  model: z.string().min(1).describe("The model to render for. Only its tokenizer files are needed"),
  renderer: rendererNameSchema.optional().describe("Chosen from the model by default"),
  messages: messagesSchema,
  tools: z.array(toolSchema).optional().describe("Tools in OpenAI's format, or bare function declarations"),
  train_on: trainOnSchema.default("all_assistant_messages"),
});

export type RenderRequest = z.infer<typeof renderRequestSchema>;

export const renderingSchema = z.object({
  renderer: z.string(),
  tokens: z.array(z.int()).describe("The whole chat, before the shift into inputs and targets"),
  weights: z.array(z.number()).describe("1 for each trained token, otherwise 0"),
  prompt_tokens: z.array(z.int()).describe("The generation prompt, without a final assistant message"),
  text: z.string(),
  spans: z.array(spanSchema),
});

export type RenderResponse = z.infer<typeof renderingSchema>;

export function renderChat(format: ModelChatFormat, { messages, tools, train_on }: RenderRequest): RenderResponse {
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
