import { z } from "zod";
import { type Message, textOf } from "../../../domain/chat/message.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import type { ProviderSettingsOf } from "../../../domain/models/provider-settings.ts";
import { type ChatRequest, type FinishReason, LOWEST_LOGPROB, type TokenLogprob } from "../../../ports/chat-model.ts";
import { finishReasonIn, parseWire, throwIfReported } from "../failures.ts";
import type { EventReader, ReplyBuilder } from "../reply-builder.ts";
import { isStrictSchema } from "../strict-schema.ts";
import type { ChatProtocol } from "./http-chat-model.ts";

const BASE_URL = "https://api.openai.com/v1";

const text = z.string().nullish();
const count = z.number().nullish();

const messageSchema = z.object({
  content: text,
  refusal: text,
  reasoning: text,
  reasoning_content: text,
  tool_calls: z
    .array(z.object({ index: count, id: text, function: z.object({ name: text, arguments: text }).nullish() }))
    .nullish(),
});

const scoredTokenSchema = z.object({
  token: z.string(),
  logprob: z.number().nullable(),
  bytes: z.array(z.int()).nullish(),
});
const logprobsSchema = z.object({
  content: z.array(scoredTokenSchema.extend({ top_logprobs: z.array(scoredTokenSchema).nullish() })).nullish(),
});

const usageSchema = z.object({
  prompt_tokens: count,
  completion_tokens: count,
  // Only OpenRouter sends the fields below.
  cost: count.catch(null),
  is_byok: z.boolean().nullish().catch(null),
  cost_details: z.object({ upstream_inference_cost: count }).nullish().catch(null),
});

/** A completion, or a chunk of one. */
const eventSchema = z.object({
  choices: z
    .array(
      z.object({
        message: messageSchema.nullish(),
        delta: messageSchema.nullish(),
        logprobs: logprobsSchema.nullish().catch(null),
        finish_reason: text,
        error: z.unknown().optional(),
      }),
    )
    .nullish(),
  usage: usageSchema.nullish(),
  system_fingerprint: text.catch(null),
});

const FINISH_REASONS: Readonly<Record<string, FinishReason>> = {
  stop: "stop",
  tool_calls: "stop",
  function_call: "stop",
  length: "length",
  content_filter: "refusal",
  // Other servers than OpenAI's use the finish reasons below.
  eos: "stop",
  eos_token: "stop",
  end_turn: "stop",
  stop_sequence: "stop",
  max_tokens: "length",
  model_length: "length",
  repetition: "length",
};

/** The Chat Completions API of OpenAI, OpenRouter, vLLM, llama.cpp and Ollama. */
export function openAi({ base_url = BASE_URL, max_tokens_key }: ProviderSettingsOf<"openai">): ChatProtocol {
  // OpenAI's reasoning models refuse `max_tokens`, and Ollama ignores `max_completion_tokens`.
  const atOpenAi = /\.(openai|azure)\.com$/.test(new URL(base_url).hostname);
  const limitKey = max_tokens_key ?? (atOpenAi ? "max_completion_tokens" : "max_tokens");
  return {
    baseUrl: BASE_URL,
    keyVariable: "OPENAI_API_KEY",
    url: (baseUrl) => `${baseUrl}/chat/completions`,
    headers: (key) => ({ authorization: key && `Bearer ${key}` }),
    body: ({ messages, generation = {}, seed, schema, logprobs, ...request }, { model, stream }) => ({
      model,
      messages: messages.map(toWire),
      ...toolFields(request),
      [limitKey]: generation.max_tokens,
      temperature: generation.temperature,
      top_p: generation.top_p,
      top_k: generation.top_k,
      frequency_penalty: generation.frequency_penalty,
      presence_penalty: generation.presence_penalty,
      stop: generation.stop?.length ? generation.stop : undefined,
      seed,
      logprobs: logprobs && true,
      top_logprobs: logprobs?.top || undefined,
      response_format: schema && {
        type: "json_schema",
        json_schema: { name: "reply", schema, strict: isStrictSchema(schema) },
      },
      ...(stream && { stream, stream_options: { include_usage: true } }),
    }),
    reader,
  };
}

/** OpenAI refuses the other fields without `tools`. */
function toolFields({ tools, toolChoice, parallelToolCalls }: Omit<ChatRequest, "messages">): object {
  if (!tools?.length) return {};
  const named = typeof toolChoice === "object" && { type: "function", function: toolChoice };
  const tool_choice = named || (toolChoice === "auto" ? undefined : toolChoice);
  return { tools, tool_choice, parallel_tool_calls: parallelToolCalls };
}

function toWire(message: Message): object {
  const { role, tool_calls, tool_call_id, name } = message;
  return { role, content: textOf(message) || (tool_calls?.length ? null : ""), tool_calls, tool_call_id, name };
}

function reader(reply: ReplyBuilder, request: ChatRequest): EventReader {
  let refused = false;
  return (event) => {
    const { choices, usage, system_fingerprint } = parseWire(eventSchema, event);
    if (usage?.prompt_tokens != null && usage.completion_tokens != null) {
      reply.usage = { inputTokens: usage.prompt_tokens, outputTokens: usage.completion_tokens };
    }
    if (usage) reply.cost = costOf(usage) ?? reply.cost;
    if (system_fingerprint === OLLAMA_FINGERPRINT && usage?.prompt_tokens) {
      checkPromptWasRead(request.messages, usage.prompt_tokens);
    }

    const choice = choices?.[0];
    if (!choice) return;
    throwIfReported(choice);
    const reason = choice.finish_reason && finishReasonIn(FINISH_REASONS, choice.finish_reason.toLowerCase());

    const scored = request.logprobs && choice.logprobs?.content;
    if (scored)
      reply.addLogprobs(scored.map((entry) => ({ ...tokenOf(entry), top: (entry.top_logprobs ?? []).map(tokenOf) })));

    const said = choice.delta ?? choice.message;
    // Some releases of vLLM send the same reasoning in both fields.
    reply.addReasoning(said?.reasoning || said?.reasoning_content);
    reply.addText(said?.content || said?.refusal);
    refused ||= !!said?.refusal;
    for (const { index, id, function: called } of said?.tool_calls ?? []) {
      reply.addToolCall({ id, ...called }, (choice.delta && index) ?? undefined);
    }
    const isWhole = choice.message && !choice.delta;
    if (reason || isWhole) reply.finishReason = refused ? "refusal" : reason || "stop";
  };
}

function tokenOf({ token, logprob, bytes }: z.infer<typeof scoredTokenSchema>): TokenLogprob["top"][number] {
  // A server that writes minus infinity as JSON sends null.
  return { token, logprob: logprob ?? LOWEST_LOGPROB, ...(bytes && { bytes }) };
}

/**
 * The cost that OpenRouter reports. When users bring their own upstream key (BYOK), `cost` is only OpenRouter's fee,
 * and the upstream cost is billed separately. Otherwise `cost` includes it. Without `is_byok`, a fee is recognised by
 * being smaller than the upstream cost.
 */
function costOf({ cost, is_byok, cost_details }: z.infer<typeof usageSchema>): number | null {
  const upstream = cost_details?.upstream_inference_cost;
  if (upstream == null) return is_byok ? null : (cost ?? null);
  const billedApart = is_byok ?? upstream > (cost ?? 0);
  return billedApart ? (cost ?? 0) + upstream : (cost ?? null);
}

/** The `system_fingerprint` of every reply from Ollama. */
const OLLAMA_FINGERPRINT = "fp_ollama";

const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー]`;
const MARK = String.raw`[^\s\p{L}\p{M}\p{N}]`;
/**
 * Tokenizers first cut text into words, short numbers and runs of punctuation, and no token spans two of those.
 * Chinese and Japanese have no spaces, and take at least one token for every five characters.
 */
const PIECE = new RegExp(
  String.raw`${MARK}?(?:${UNSPACED}{1,5}|(?:(?!${UNSPACED})[\p{L}\p{M}'’]){1,64})|\p{N}{1,3}|${MARK}+`,
  "gu",
);
/** A safety factor for tokenizers whose tokens can span more than one word, number or run of punctuation. */
const MARGIN = 0.95;

/** A lower bound on a text's tokens, without a tokenizer. For English and code it is about 75% of the true count. */
function tokenFloor(text: string): number {
  let pieces = 0;
  for (const _ of text.matchAll(PIECE)) pieces++;
  return Math.floor(pieces * MARGIN);
}

/**
 * Throws if Ollama truncated the prompt. Ollama fits a prompt to its context by dropping the oldest turns and then the
 * start of the rest. Its OpenAI route cannot turn that off, and the only sign of it is a low count of prompt tokens.
 */
function checkPromptWasRead(messages: readonly Message[], promptTokens: number): void {
  const sent = tokenFloor(messages.map(textOf).join("\n"));
  if (promptTokens >= sent) return;
  throw new ProviderError(
    `read only ${promptTokens} tokens of a prompt that has at least ${sent}, because Ollama cuts a prompt to fit its ` +
      "context. Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or shorten the prompt.",
    { status: 400, retryable: false },
  );
}
