import { inject, injectable } from "inversify";
import { TunesmithError } from "../../domain/errors.ts";
import { generationOf, withDefaults } from "../../domain/models/chat-defaults.ts";
import { type TextPrompt, type TokenizedPrompt, tokenizePrompts } from "../../domain/serving/text-prompt.ts";
import { sum } from "../../domain/statistics/moments.ts";
import { formatCount } from "../../domain/text/quantities.ts";
import type { ChatGeneration, TokenUsage } from "../../ports/chat-model.ts";
import { forEachConcurrently } from "../concurrency/for-each-concurrently.ts";
import type { CallKind } from "../models/calls/call.ts";
import { CallPipeline } from "../models/calls/call-pipeline.ts";
import { ChatModels, type ServedSampler } from "../models/chat-models.ts";
import { Models } from "../models/models.ts";
import { drawingSettings, sampleUntil } from "../models/sampler-chat-model.ts";
import { type CompletionPiece, CompletionReader, characterCount, readPrompt } from "./completion-reader.ts";

/** OpenAI's default for this route. */
const DEFAULT_MAX_TOKENS = 16;
const MAX_CHOICES = 1024;
/** The most tokens that one response can echo or list, counting each of a token's alternatives. */
const MAX_LISTED_TOKENS = 500_000;

export interface TextCompletionRequest {
  readonly model: string;
  readonly prompts: readonly TextPrompt[];
  /** The number of completions of each prompt. */
  readonly count: number;
  readonly generation?: ChatGeneration;
  readonly seed?: number;
  /** Whether each choice starts with its prompt. */
  readonly echo: boolean;
  readonly logprobs?: { readonly top: number };
}

export interface TextCompletionOptions {
  readonly signal: AbortSignal;
  /** Whether `onPiece` should get text as it is sampled, instead of when its choice ends. */
  readonly stream: boolean;
  /** Gets the pieces of each choice in order. Choices are numbered by prompt, and the last piece has the reason. */
  readonly onPiece: (choice: number, piece: CompletionPiece, finishReason?: "stop" | "length") => void;
}

export interface TextCompletionTotals {
  readonly usage: TokenUsage;
  /** The cost in US dollars. Null means unknown. */
  readonly cost: number | null;
}

/** One prompt of a request, which is one call for the purposes of limits and usage. */
interface PromptCall extends TokenizedPrompt {
  readonly index: number;
  readonly generation: ChatGeneration & { readonly max_tokens: number };
}

const TEXT_COMPLETION_CALL: CallKind<PromptCall> = {
  operation: "text_completion",
  inputTokenCeiling: ({ tokens }) => tokens.length,
  generation: ({ generation }) => generation,
};

/** Continues and scores plain text, with no chat format, for any model whose tokens are known. */
@injectable()
export class TextCompletionService {
  constructor(
    @inject(Models) private readonly models: Models,
    @inject(ChatModels) private readonly chats: ChatModels,
    @inject(CallPipeline) private readonly pipeline: CallPipeline,
  ) {}

  async complete(request: TextCompletionRequest, options: TextCompletionOptions): Promise<TextCompletionTotals> {
    if (request.prompts.length * request.count > MAX_CHOICES) {
      throw tooMuch(`more than ${formatCount(MAX_CHOICES)} choices. Send fewer prompts, or lower n`);
    }
    const pinned = await this.models.pin(request.model);
    const served = await this.chats.openSamplerToServe(request.model, pinned);
    const { contextLength = Number.MAX_SAFE_INTEGER } = served.model;
    const generation = withDefaults<ChatGeneration>(generationOf(pinned.defaults), request.generation);
    const prompts = await served.model.run(tokenizePrompts, request.prompts, contextLength);
    const calls = prompts.map((prompt, index): PromptCall => {
      // The last sampled token is never read, so even a prompt that fills the context has room for one.
      const room = Math.max(1, contextLength - prompt.tokens.length);
      const max_tokens = Math.min(generation.max_tokens ?? DEFAULT_MAX_TOKENS, room);
      return { ...prompt, index, generation: { ...generation, max_tokens } };
    });
    checkResponseSize(request, calls);

    const send = this.pipeline.compose(TEXT_COMPLETION_CALL, served.target, async (call, { signal }) => {
      const started = performance.now();
      const outputTokens = await completePrompt(served, request, call, {
        ...options,
        signal: signal ?? options.signal,
      });
      const usage = { inputTokens: call.tokens.length, outputTokens };
      return { usage, cost: null as number | null, latencyMs: performance.now() - started };
    });
    const totals: TextCompletionTotals[] = [];
    await forEachConcurrently(calls.values(), { ...options, concurrency: calls.length }, async (call, signal) => {
      totals.push(await send(call, { signal }));
    });
    const total = (key: keyof TokenUsage): number => sum(totals.map(({ usage }) => usage[key]));
    return {
      usage: { inputTokens: total("inputTokens"), outputTokens: total("outputTokens") },
      cost: totals.some(({ cost }) => cost === null) ? null : sum(totals.map(({ cost }) => cost ?? 0)),
    };
  }
}

/** Makes all the choices of one prompt, and returns the number of tokens that were sampled. */
async function completePrompt(
  { model: { profile, renderer }, sampler }: ServedSampler,
  { prompts, count, seed, echo, logprobs }: TextCompletionRequest,
  { index, tokens, added, generation }: PromptCall,
  { signal, stream, onPiece }: TextCompletionOptions,
): Promise<number> {
  const { tokenizer, eosIds } = profile;
  const scores = echo && logprobs ? await sampler.score(tokens, logprobs.top, signal) : undefined;
  const prompt = readPrompt(tokenizer, { prompt: prompts[index] ?? "", tokens: tokens.slice(added), scores });
  const endTokens = [...new Set([...eosIds, ...renderer.stop.filter((stop) => typeof stop === "number")])];
  const reading = { tokenizer, stop: generation.stop ?? [], endTokens, offset: characterCount(prompt.text) };
  const sampling = { prompt: tokens, count: 1, maxTokens: generation.max_tokens, ...drawingSettings(generation) };

  let outputTokens = 0;
  await forEachConcurrently(Array(count).keys(), { concurrency: count, signal }, async (repeat, signal) => {
    const [choice, reader] = [index * count + repeat, new CompletionReader(reading)];
    if (echo) onPiece(choice, prompt);
    if (sampling.maxTokens > 0) {
      const own = { stop: endTokens, seed: seed === undefined ? undefined : seed + repeat, topLogprobs: logprobs?.top };
      const rollout = await sampleUntil(sampler, { ...sampling, ...own }, signal, (token, scores) => {
        reader.push(token, scores);
        const piece = stream ? reader.take() : undefined;
        if (piece?.text) onPiece(choice, piece);
        return reader.hasStopped;
      });
      // A back end that cannot stream gives all its tokens only now.
      for (const [i, token] of rollout?.tokens.entries() ?? []) {
        const scores = logprobs && { logprob: rollout?.logprobs[i] ?? 0, top: rollout?.topLogprobs?.[i] };
        if (i >= reader.count) reader.push(token, scores);
      }
    }
    outputTokens += reader.count;
    onPiece(choice, reader.finish(), reader.hasStopped ? "stop" : "length");
  });
  return outputTokens;
}

function checkResponseSize({ count, echo, logprobs }: TextCompletionRequest, calls: readonly PromptCall[]): void {
  const listed = calls.map(
    ({ tokens, generation }) => (echo ? tokens.length : 0) + (logprobs ? generation.max_tokens : 0),
  );
  if (sum(listed) * count * (1 + (logprobs?.top ?? 0)) <= MAX_LISTED_TOKENS) return;
  throw tooMuch(
    `a list of over ${formatCount(MAX_LISTED_TOKENS)} tokens, with their alternatives. ` +
      "Send fewer prompts, or lower n, logprobs or max_tokens",
  );
}

function tooMuch(what: string): TunesmithError {
  return new TunesmithError("invalid_request", `The request asks for ${what}.`);
}
