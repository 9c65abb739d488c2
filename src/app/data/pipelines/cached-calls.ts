import pLimit, { type LimitFunction } from "p-limit";
import type { Message } from "../../../domain/chat/message.ts";
import { extractThinking, hasThinkTag } from "../../../domain/chat/think-tags.ts";
import type { ModelFingerprint, StoredPipeline } from "../../../domain/data/pipelines/pipeline-spec.ts";
import type { PipelineCall } from "../../../domain/data/pipelines/row.ts";
import { type AskOptions, type ModelReply, rowFailure } from "../../../domain/data/pipelines/steps/step.ts";
import { generationOf, withDefaults, withSystemPrompt } from "../../../domain/models/chat-defaults.ts";
import type { PinnedChatModel } from "../../../domain/models/pinned-model.ts";
import type { ChatModel, ChatReply, ChatRequest } from "../../../ports/chat-model.ts";
import type { CachedReply } from "../../../ports/reply-cache.ts";
import { CircuitBreaker } from "../../models/calls/circuit-breaker.ts";
import type { ChatModels } from "../../models/chat-models.ts";
import type { WorkerRunContext } from "../../runs/run-context.ts";
import { digest } from "./digest.ts";
import { attemptEntry, type PipelineStorage, type ReplyAttempt } from "./pipeline-storage.ts";

/** Says which pass over a pipeline's rows is running. Resuming a run to retry its failed rows starts a new pass. */
export interface RowRetryRound {
  /** The pass number: 0 at first, and one more for each retry of the run's failed rows. */
  readonly number: number;
  /** If the row failed in the previous pass, the seed of the reply on which it failed. That reply is not reused. */
  readonly spoiled?: number;
}

export interface CallListeners {
  /** Called when a provider begins to fail. */
  readonly onDelay?: () => void;
  readonly onReply?: () => void;
}

export interface StepContext {
  readonly pass: RowRetryRound;
  readonly signal: AbortSignal;
  /** Stores a model's reply. The reply is durable once the promise resolves. */
  readonly keepReply: (reply: CachedReply) => Promise<void>;
}

export interface RowCallContext extends StepContext {
  readonly step: string;
  readonly row: string;
  /** The row's model calls so far. Each new call is appended to this list. */
  readonly calls: PipelineCall[];
}

interface PipelineModel {
  readonly chat: ChatModel;
  readonly pinned: PinnedChatModel;
  readonly input: ModelFingerprint;
  /** The model's part of the cache key. Models with the same identity share cached replies. */
  readonly identity: unknown;
  readonly breaker: CircuitBreaker;
}

/**
 * Makes a pipeline run's model calls, and stores each reply before anything uses it. Recovery, retries and reruns all
 * process every row again, but call the model only for requests that have no usable reply yet.
 */
export class CachedCalls {
  private readonly models = new Map<string, PipelineModel>();
  private readonly limit: LimitFunction;

  constructor(
    private readonly spec: StoredPipeline,
    private readonly run: WorkerRunContext,
    private readonly chats: ChatModels,
    private readonly storage: PipelineStorage,
    private readonly listeners: CallListeners = {},
  ) {
    this.limit = pLimit(spec.concurrency);
  }

  /** Opens the pipeline's models. If one cannot be opened, the others are closed again. */
  async open(): Promise<void> {
    const { spec, run, chats } = this;
    try {
      for (const [name, input] of Object.entries(spec.inputs.models)) {
        const pinned = await run.model(name);
        const identity = (spec.cache && chats.lastingIdentity(pinned)) || [run.id, input.resolved];
        // The general cache is off: it would return truncated replies, and miss whole ones once max_tokens is raised.
        const options = { runId: run.id, maxCost: spec.max_cost, cache: false };
        const chat = await chats.open(name, pinned, options, run.fetching);
        this.models.set(name, { chat, pinned, input, identity, breaker: new CircuitBreaker(this.listeners.onDelay) });
      }
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.models.values(), ({ chat }) => chat.close()));
  }

  /** Why a pipeline's model calls are waiting, such as a failing provider. Undefined if they are not. */
  get delay(): string | undefined {
    return [...this.models.values()].find(({ breaker }) => breaker.reason)?.breaker.reason;
  }

  async ask(
    context: RowCallContext,
    name: string,
    asked: readonly Message[],
    options: AskOptions = {},
  ): Promise<ModelReply> {
    const model = this.models.get(name);
    if (!model) throw new Error(`${context.step} asked the model "${name}", which it does not list among its models.`);
    const { defaults } = model.pinned;
    const messages = withSystemPrompt(asked, defaults);
    const generation = withDefaults(generationOf(defaults), options.generation);
    const { max_tokens: _, ...sampling } = generation;
    const call: PipelineCall = {
      step: context.step,
      row: context.row,
      model: name,
      resolved_model: model.input.resolved,
      prompt_version: model.input.prompt_version,
      messages: messages.map((message) => ({ ...message })),
      settings: { ...generation, seed: 0 },
      reply: null,
      reasoning: null,
      finish_reason: null,
      usage: null,
      cost: null,
      run: this.run.id,
    };
    const repeat = context.calls.filter((earlier) => isSameRequest(earlier, call)).length;
    // The call is recorded before any await, so that the order of a row's calls does not depend on timing.
    context.calls.push(call);

    const seedInputs = [this.spec.seed, context.row, messages, repeat];
    const key = digest([model.identity, seedInputs, sampling, JSON.stringify(options.schema)]);
    const request = { messages, generation, schema: options.schema };
    const attempt = await this.limit(() => this.cachedOrNewReply(model, key, request, { seedInputs, call, context }));
    Object.assign(call, replyFields(attempt, sampling));
    this.listeners.onReply?.();
    const fault = whyUnusable(attempt);
    if (fault !== undefined) throw rowFailure(`The reply of ${name} ${fault}`);
    return { text: attempt.text, reasoning: attempt.reasoning, json: attempt.json };
  }

  private async cachedOrNewReply(
    { chat, breaker }: PipelineModel,
    key: string,
    request: ChatRequest,
    { seedInputs, call, context }: { seedInputs: unknown; call: PipelineCall; context: RowCallContext },
  ): Promise<ReplyAttempt> {
    const { run, storage } = this;
    const { pass, signal } = context;
    signal.throwIfAborted();
    const maxTokens = request.generation?.max_tokens;
    const attempts = await storage.attempts(key, run.id);
    const own = attempts.findLast((attempt) => attempt.run === run.id && attempt.pass === pass.number);
    const good = attempts.findLast((attempt) => fitsTokenLimit(attempt, maxTokens));
    const cached = own ?? (good?.seed === pass.spoiled ? undefined : good);
    if (cached) return cached;

    // An attempt that failed only because of another token limit does not change the seed, so the row gets the same
    // reply as in a first run with this limit.
    const tries = attempts.filter(
      (attempt) => attempt.maxTokens === maxTokens || fitsTokenLimit(attempt, maxTokens),
    ).length;
    const seed = Number.parseInt(digest([seedInputs, tries]).slice(0, 7), 16);
    call.settings.seed = seed;
    const reply = await chat.chat({ ...request, seed }, { signal, ...breaker.listeners }).catch((error) => {
      throw rowFailure(breaker.recordFailure(error));
    });
    breaker.recordSuccess();
    const attempt = { ...withoutThinkTags(reply), maxTokens, seed, run: run.id, pass: pass.number };
    await context.keepReply(attemptEntry(key, attempts.length, attempt));
    return attempt;
  }
}

function replyFields(attempt: ReplyAttempt, sampling: AskOptions["generation"]): Partial<PipelineCall> {
  return {
    settings: { ...sampling, max_tokens: attempt.maxTokens, seed: attempt.seed },
    reply: attempt.text,
    reasoning: attempt.reasoning ?? null,
    finish_reason: attempt.finishReason,
    usage: attempt.usage && { input_tokens: attempt.usage.inputTokens, output_tokens: attempt.usage.outputTokens },
    cost: attempt.cost,
    run: attempt.run,
  };
}

function isSameRequest(a: PipelineCall, b: PipelineCall): boolean {
  const sameEnds = a.row === b.row && a.resolved_model === b.resolved_model;
  return sameEnds && JSON.stringify(a.messages) === JSON.stringify(b.messages);
}

/** Moves reasoning out of a reply's text, where some providers leave it between think tags. */
function withoutThinkTags(reply: ChatReply): ChatReply {
  const { thinking, text } = hasThinkTag(reply.text) ? extractThinking(reply.text) : { thinking: "", text: reply.text };
  return { ...reply, text: text.trim(), reasoning: reply.reasoning || thinking || undefined };
}

/** Explains why a reply must not be used as data, or returns undefined if the reply is usable. */
function whyUnusable({ text, finishReason, maxTokens }: ReplyAttempt): string | undefined {
  if (finishReason === "length") return `was cut off${maxTokens ? ` at ${maxTokens} tokens` : ""}. Raise max_tokens.`;
  if (finishReason === "refusal") return "was a refusal.";
  return text === "" ? "was empty." : undefined;
}

/** Whether a stored reply is usable and short enough to have been generated under this token limit. */
function fitsTokenLimit(attempt: ReplyAttempt, maxTokens: number | undefined): boolean {
  if (whyUnusable(attempt) !== undefined) return false;
  if (maxTokens === undefined || maxTokens === attempt.maxTokens) return true;
  return (attempt.usage?.outputTokens ?? attempt.maxTokens ?? Number.POSITIVE_INFINITY) <= maxTokens;
}
