import pLimit, { type LimitFunction } from "p-limit";
import type { Message } from "../../../domain/chat/message.ts";
import { extractThinking, hasThinkTag } from "../../../domain/chat/think-tags.ts";
import { flawOf, servesLimit } from "../../../domain/data/pipelines/attempts.ts";
import type { ModelInput } from "../../../domain/data/pipelines/inputs.ts";
import type { StoredPipeline } from "../../../domain/data/pipelines/pipeline-spec.ts";
import type { Call } from "../../../domain/data/pipelines/row.ts";
import { type Answer, type AskOptions, rowFailure } from "../../../domain/data/pipelines/steps/step.ts";
import { generationOf, withDefaults, withSystemPrompt } from "../../../domain/models/chat-defaults.ts";
import type { PinnedChatModel } from "../../../domain/models/pinned-model.ts";
import type { ChatModel, ChatReply, ChatRequest } from "../../../ports/chat-model.ts";
import type { CachedReply } from "../../../ports/reply-cache.ts";
import { CircuitBreaker } from "../../models/calls/circuit-breaker.ts";
import type { ChatModels } from "../../models/chat-models.ts";
import type { RunView } from "../../runs/run-context.ts";
import { digest } from "./digest.ts";
import { type KeptReply, takeEntry, type Workspace } from "./workspace.ts";

/** Where a row stands in the retrying of failed rows. */
export interface RetryPass {
  /** 0, and one more for each retry of the run's failed rows. */
  readonly number: number;
  /** The seed of the reply that the row failed on before, if it did. */
  readonly spoiled?: number;
}

export interface StepContext {
  readonly pass: RetryPass;
  readonly signal: AbortSignal;
  /** Durable once resolved. */
  readonly keepReply: (reply: CachedReply) => Promise<void>;
}

export interface RowCalls extends StepContext {
  readonly step: string;
  readonly row: string;
  /** The row's calls so far, which the new one joins. */
  readonly calls: Call[];
}

interface PipelineModel {
  readonly chat: ChatModel;
  readonly pinned: PinnedChatModel;
  readonly input: ModelInput;
  /** Whose replies can stand for this model's. */
  readonly identity: unknown;
  readonly breaker: CircuitBreaker;
}

/**
 * Makes a run's calls, and stores each reply before anything uses it. Recovery, retries and reruns all go through every
 * row again, and ask only what has no good reply yet.
 */
export class CachedCalls {
  private readonly models = new Map<string, PipelineModel>();
  private readonly limit: LimitFunction;

  constructor(
    private readonly spec: StoredPipeline,
    private readonly run: RunView,
    private readonly chats: ChatModels,
    private readonly workspace: Workspace,
    /** A provider has begun to fail. */
    private readonly onDelay?: () => void,
  ) {
    this.limit = pLimit(spec.concurrency);
  }

  /** If a model cannot be opened, none stays open. */
  async open(): Promise<void> {
    try {
      await this.openModels();
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  private async openModels(): Promise<void> {
    const { spec, run, chats } = this;
    for (const [name, input] of Object.entries(spec.inputs.models)) {
      const pinned = await run.model(name);
      const identity = (spec.cache && chats.lastingIdentity(pinned)) || [run.id, input.resolved];
      // The call pipeline's cache would hand back cut-off replies, and miss whole ones once max_tokens is raised.
      const chat = await chats.open(
        name,
        pinned,
        { runId: run.id, maxCost: spec.max_cost, cache: false },
        run.fetching,
      );
      this.models.set(name, { chat, pinned, input, identity, breaker: new CircuitBreaker(this.onDelay) });
    }
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.models.values(), ({ chat }) => chat.close()));
  }

  /** Why calls are waiting, if they are. */
  get delay(): string | undefined {
    return [...this.models.values()].find(({ breaker }) => breaker.reason)?.breaker.reason;
  }

  async ask(asker: RowCalls, name: string, asked: readonly Message[], options: AskOptions = {}): Promise<Answer> {
    const model = this.models.get(name);
    if (!model) throw new Error(`${asker.step} asked the model "${name}", which it does not list among its models.`);
    const { defaults } = model.pinned;
    const messages = withSystemPrompt(asked, defaults);
    const generation = withDefaults(generationOf(defaults), options.generation);
    const { max_tokens: _, ...sampling } = generation;
    const call = unanswered(asker, { name, model, messages, settings: generation, run: this.run.id });
    const repeat = asker.calls.filter((earlier) => isSameQuestion(earlier, call)).length;
    // Before any wait, so that the order of a row's calls does not depend on timing.
    asker.calls.push(call);

    const draw = [this.spec.seed, asker.row, messages, repeat];
    const key = digest([model.identity, draw, sampling, JSON.stringify(options.schema)]);
    const request = { messages, generation, schema: options.schema };
    const take = await this.limit(() => this.take(model, key, request, { draw, call, asker }));
    Object.assign(call, answered(take, sampling));
    const flaw = flawOf(take);
    if (flaw !== undefined) throw rowFailure(`The reply of ${name} ${flaw}`);
    return { text: take.text, reasoning: take.reasoning, json: take.json };
  }

  private async take(
    { chat, breaker }: PipelineModel,
    key: string,
    request: ChatRequest,
    { draw, call, asker }: { draw: unknown; call: Call; asker: RowCalls },
  ): Promise<KeptReply> {
    const { run, workspace } = this;
    const { pass, signal } = asker;
    signal.throwIfAborted();
    const maxTokens = request.generation?.max_tokens;
    const takes = await workspace.takes(key, run.id);
    const own = takes.findLast((take) => take.run === run.id && take.pass === pass.number);
    const good = takes.findLast((take) => servesLimit(take, maxTokens));
    const kept = own ?? (good?.seed === pass.spoiled ? undefined : good);
    if (kept) return kept;

    // A take that only its token limit spoiled leaves the seed as it was, so the row is what a first run would give.
    const tries = takes.filter((take) => take.maxTokens === maxTokens || servesLimit(take, maxTokens)).length;
    const seed = Number.parseInt(digest([draw, tries]).slice(0, 7), 16);
    call.settings.seed = seed;
    const reply = await chat.chat({ ...request, seed }, { signal, ...breaker.listeners }).catch((error) => {
      throw rowFailure(breaker.recordFailure(error));
    });
    breaker.recordSuccess();
    const take = { ...withoutThinkTags(reply), maxTokens, seed, run: run.id, pass: pass.number };
    await asker.keepReply(takeEntry(key, takes.length, take));
    return take;
  }
}

interface CallRequest {
  readonly name: string;
  readonly model: PipelineModel;
  readonly messages: readonly Message[];
  readonly settings: AskOptions["generation"];
  readonly run: string;
}

function unanswered({ step, row }: RowCalls, { name, model, messages, settings, run }: CallRequest): Call {
  return {
    step,
    row,
    model: name,
    resolved_model: model.input.resolved,
    prompt_version: model.input.prompt_version,
    messages: messages.map((message) => ({ ...message })),
    settings: { ...settings, seed: 0 },
    reply: null,
    reasoning: null,
    finish_reason: null,
    usage: null,
    cost: null,
    run,
  };
}

function answered(take: KeptReply, sampling: AskOptions["generation"]): Partial<Call> {
  return {
    settings: { ...sampling, max_tokens: take.maxTokens, seed: take.seed },
    reply: take.text,
    reasoning: take.reasoning ?? null,
    finish_reason: take.finishReason,
    usage: take.usage && { input_tokens: take.usage.inputTokens, output_tokens: take.usage.outputTokens },
    cost: take.cost,
    run: take.run,
  };
}

function isSameQuestion(a: Call, b: Call): boolean {
  const sameEnds = a.row === b.row && a.resolved_model === b.resolved_model;
  return sameEnds && JSON.stringify(a.messages) === JSON.stringify(b.messages);
}

/** Some providers leave the reasoning in the text, between tags. */
function withoutThinkTags(reply: ChatReply): ChatReply {
  const { thinking, text } = hasThinkTag(reply.text) ? extractThinking(reply.text) : { thinking: "", text: reply.text };
  return { ...reply, text: text.trim(), reasoning: reply.reasoning || thinking || undefined };
}
