import { setImmediate as nextTurn } from "node:timers/promises";
import { TunesmithError } from "../../../domain/errors.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import { sum } from "../../../domain/statistics/moments.ts";
import type { OnToken, Rollout, SampleRequest } from "../../../ports/sampler.ts";
import { ConstrainedReply } from "../grammar/constrained-reply.ts";
import { replyGrammar } from "../grammar/reply-grammar.ts";
import type { Vocabulary } from "../grammar/vocabulary.ts";
import { rowOf } from "../graph/tensor.ts";
import { kvCacheBytes } from "../memory.ts";
import type { ModelShape } from "../models/architecture.ts";
import type { ResidentModel } from "../resident-model.ts";
import type { LoraAdapter } from "../weights/lora.ts";
import { KvCache, rowLayout } from "./kv-cache.ts";
import { PrefixCache } from "./prefix-cache.ts";
import { SamplerPrograms } from "./sampler-programs.ts";
import { type Detokenize, SampledSequence } from "./sequence.ts";
import { StateCache, stateParts } from "./state-cache.ts";

/** The model's tokenizer, as far as stop strings and constraints need it. Nothing else loads it. */
export interface SamplerTokenizer {
  readonly detokenize: Detokenize;
  vocabulary(): Promise<Vocabulary>;
}

/** Continuous batching: sequences from any request join the batch between steps, and leave it as they end. */
export class BatchSampler {
  private waiting: SampledSequence[] = [];
  /** The sequences being decoded, in the order of their KV cache slots. */
  private readonly active: SampledSequence[] = [];
  private readonly programs: SamplerPrograms;
  private readonly prefixes: PrefixCache;
  private readonly maxCachedFloats: number;
  private draining: Promise<void> | undefined;
  private isClosed = false;

  constructor(
    readonly model: ResidentModel,
    readonly settings: EngineSettings,
    readonly adapter: LoraAdapter,
    private readonly tokenizer: SamplerTokenizer,
    mergeAfterTokens?: number,
  ) {
    this.programs = new SamplerPrograms(model, adapter, mergeAfterTokens);
    const { shape } = model.architecture;
    const { rowLength } = rowLayout(shape);
    this.maxCachedFloats = kvCacheBytes(model.architecture, settings) / Float32Array.BYTES_PER_ELEMENT;
    const fitting = (length: number): number => Math.floor(this.maxCachedFloats / 8 / length);
    const stateLength = sum(stateParts(shape));
    this.prefixes = new PrefixCache(
      {
        rowLength,
        capacity: Math.min(fitting(rowLength), 2 ** 16),
        states: stateLength === 0 ? 0 : Math.min(Math.max(fitting(stateLength), 2), 2 ** 10),
        passTokens: settings.pack_tokens,
      },
      (...inputs) => this.programs.prefill(...inputs),
    );
  }

  async sample(request: SampleRequest, signal?: AbortSignal, onToken?: OnToken): Promise<Rollout[]> {
    signal?.throwIfAborted();
    this.model.checkTokens("The prompt", request.prompt);
    if (!(request.maxTokens >= 1 && request.temperature >= 0)) {
      throw new TunesmithError("invalid_request", "max_tokens must be at least 1, and temperature at least 0.");
    }
    // The last sampled token is never fed back to the model, so it does not count against the context.
    const room = this.model.architecture.shape.contextLength - request.prompt.length + 1;
    const fitted = { ...request, maxTokens: Math.min(request.maxTokens, room) };
    const grammar = request.constraint && replyGrammar(request.constraint, fitted, await this.tokenizer.vocabulary());
    // The vocabulary can take a while to load.
    signal?.throwIfAborted();
    if (this.isClosed) throw closedError();
    const sequences = Array.from({ length: request.count }, (_, i) => {
      const constrained = grammar && new ConstrainedReply(grammar, fitted.maxTokens);
      return new SampledSequence(fitted, i, this.tokenizer.detokenize, onToken, constrained);
    });

    const abort = (): void => failAll(sequences, signal?.reason);
    signal?.addEventListener("abort", abort);
    this.waiting = this.waiting.concat(sequences);
    this.draining ??= this.drain();
    return Promise.all(sequences.map(({ result }) => result)).finally(() =>
      signal?.removeEventListener("abort", abort),
    );
  }

  /** Fails all unfinished sequences, and resolves once the model is no longer in use. */
  async close(): Promise<void> {
    this.isClosed = true;
    failAll([...this.active, ...this.waiting], closedError());
    await this.draining;
    await this.programs.release();
  }

  private async drain(): Promise<void> {
    // Wait one turn of the event loop, so that requests sent together start in the same batch.
    await nextTurn();
    const { shape } = this.model.architecture;
    const [cache, states] = [new KvCache(shape), new StateCache(shape)];
    try {
      while (this.active.length + this.waiting.length > 0) {
        await this.admit(cache, states);
        if (this.active.length > 0) await this.step(cache, states);
        this.retire(cache, states);
        this.requeueOverflow(cache, states);
      }
    } catch (error) {
      failAll([...this.active.splice(0), ...this.waiting.splice(0)], error);
    }
    this.draining = undefined;
  }

  private async admit(cache: KvCache, states: StateCache): Promise<void> {
    const { max_sequences: maxSlots } = this.settings;
    // Wait until a quarter of the slots are free, because prefilling one prompt at a time is inefficient.
    if (this.active.length > 0.75 * maxSlots) return;
    this.waiting = this.waiting.filter(({ done }) => !done);

    const joining: SampledSequence[] = [];
    let longest = Math.max(0, ...this.active.map(({ expectedLength }) => expectedLength));
    for (const sequence of this.waiting) {
      const slots = this.active.length + 1;
      longest = Math.max(longest, sequence.expectedLength);
      if (slots > maxSlots || !this.fits(slots, longest)) break;
      this.active.push(sequence);
      joining.push(sequence);
    }
    if (joining.length === 0) return;
    this.waiting.splice(0, joining.length);
    // Prefill skips a prompt's last token, which the first decoding step reads to produce the first logits.
    const prefixes = await this.prefixes.read(joining.map(({ past }) => past));
    cache.open(prefixes.map(({ rows }) => rows));
    states.open(prefixes.map(({ state }) => state));
  }

  private async step(cache: KvCache, states: StateCache): Promise<void> {
    const { predictions, rows } = await this.programs.decode(cache, states, {
      tokens: this.active.map(({ lastToken }) => lastToken),
      temperatures: this.active.map(({ request }) => request.temperature),
      needDistribution: this.active.map(({ needsDistribution }) => needsDistribution),
    });
    for (const [slot, sequence] of this.active.entries()) {
      await sequence.extend(predictions[slot]!);
      if (!sequence.done) cache.append(slot, rowOf(rows, slot));
    }
  }

  private retire(cache: KvCache, states: StateCache): void {
    for (let slot = this.active.length - 1; slot >= 0; slot--) {
      if (this.active[slot]!.done) this.free(slot, cache, states);
    }
  }

  /** Puts the shortest sequences back at the head of the queue, until the KV cache can hold the others' next tokens. */
  private requeueOverflow(cache: KvCache, states: StateCache): void {
    for (;;) {
      const lengths = this.active.map(({ length }) => length);
      if (this.fits(lengths.length, Math.max(0, ...lengths))) return;
      const slot = lengths.lastIndexOf(Math.min(...lengths));
      this.waiting.unshift(this.active[slot]!);
      this.free(slot, cache, states);
    }
  }

  private fits(slots: number, tokens: number): boolean {
    return slots <= 1 || slots * slotLength(this.model.architecture.shape, tokens) <= this.maxCachedFloats;
  }

  private free(slot: number, cache: KvCache, states: StateCache): void {
    cache.close(slot);
    states.close(slot);
    this.active[slot] = this.active.at(-1)!;
    this.active.pop();
  }
}

/**
 * Returns the floats that decoding a sequence of this length takes. Its recurrent state counts twice, for the copy that
 * prefill returns and for the delta rule's pending tokens.
 */
export function slotLength(shape: ModelShape, tokens: number): number {
  return tokens * rowLayout(shape).rowLength + 2 * sum(stateParts(shape));
}

function closedError(): TunesmithError {
  return new TunesmithError("conflict", "The sampler was closed.");
}

function failAll(sequences: readonly SampledSequence[], reason: unknown): void {
  for (const sequence of sequences) sequence.fail(reason);
}
