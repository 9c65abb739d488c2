import type { CompiledGraph } from "../graph/runtime.ts";
import type { FloatArray } from "../graph/tensor.ts";
import type { PackedTokens } from "../layers/packed-inputs.ts";
import type { ResidentModel } from "../resident-model.ts";
import { type LoraAdapter, NO_LORA } from "../weights/lora.ts";
import { prepackedProducts, withMergedProducts } from "../weights/prepacked.ts";
import type { KvCache } from "./kv-cache.ts";
import {
  buildDecode,
  buildPrefill,
  type DecodeProgram,
  type DecodeStep,
  type PrefillProgram,
  type ProgramParts,
} from "./programs.ts";
import type { PrefillStates } from "./recurrent-passes.ts";
import type { StateCache } from "./state-cache.ts";
import { steerable, steeringHook } from "./steering.ts";

/** By this many tokens, computing an adapter apart from the weights has cost about as much as merging it does. */
export const MERGE_AFTER_TOKENS = 4096;
/** What an adapter adds to each pass however few its rows, as a number of tokens. */
const TOKENS_PER_PASS = 8;
/** The prefill and the decoding program each hold a copy of the merged weights. */
const MERGED_COPIES = 2;

const sharedPrefill = steerable((model, lora, steer) =>
  buildPrefill({ model, lora, steer, compile: (outputs) => model.compile(outputs) }),
);

const sharedDecode = steerable((model, lora, steer) =>
  buildDecode({ model, lora, steer, compile: (outputs) => model.compile(outputs) }),
);

/** Each LoRA config and steering mode takes its own copy of the weights, for as long as there is room for one. */
const prepackedDecode = steerable((model, lora, steer) => {
  const { room, shared, merged } = model.prepacked;
  const products = shared + merged < room ? prepackedProducts(model.weights) : undefined;
  if (products) model.prepacked.shared++;
  return buildDecode({ model, lora, steer, products, compile: (outputs) => model.compile(outputs) });
});

/**
 * Runs one sampler's passes. It starts with the programs that the model's samplers share, which take the adapter as an
 * input. After `mergeAfterTokens`, if memory allows, it compiles its own, with the adapter merged into the weights.
 */
export class SamplerPrograms {
  private merged: { prefill: PrefillProgram; decode: DecodeProgram } | undefined;
  /** The merged programs' graphs, from when their memory is taken. */
  private graphs: CompiledGraph[] | undefined;
  private tokens = 0;
  private smallSteps = 0;

  constructor(
    private readonly model: ResidentModel,
    private readonly adapter: LoraAdapter,
    private readonly mergeAfterTokens = Number.POSITIVE_INFINITY,
  ) {}

  async prefill(packed: PackedTokens, past: FloatArray, states: PrefillStates): ReturnType<PrefillProgram> {
    const { model, adapter } = this;
    await this.count(packed.tokens.length);
    const program = this.merged?.prefill ?? (await model.program(sharedPrefill(adapter.steering), adapter.lora));
    return program(adapter, packed, past, states);
  }

  async decode(cache: KvCache, states: StateCache, step: DecodeStep): ReturnType<DecodeProgram> {
    const { model, adapter } = this;
    await this.count(step.tokens.length);
    const shared = this.gainsFromPrepacking(step.tokens.length) ? prepackedDecode : sharedDecode;
    const program = this.merged?.decode ?? (await model.program(shared(adapter.steering), adapter.lora));
    return program(adapter, cache, states, step);
  }

  /** Frees the merged programs, which must not be in use. */
  async release(): Promise<void> {
    const { graphs } = this;
    if (!graphs) return;
    this.merged = this.graphs = undefined;
    this.model.prepacked.merged -= MERGED_COPIES;
    await Promise.all(graphs.map((graph) => graph.release()));
  }

  /**
   * Without prepacking, the kernel takes 16 sequences at a time, which is the faster way if they fill it well enough. A
   * sampler that may soon merge waits to see if it serves few sequences for long, as in a chat.
   */
  private gainsFromPrepacking(sequences: number): boolean {
    if (this.model.prepacked.room === 0) return false;
    if (Number.isFinite(this.mergeAfterTokens)) return sequences <= 4 && ++this.smallSteps > 16;
    return sequences <= 4 || sequences > 16;
  }

  private async count(tokens: number): Promise<void> {
    this.tokens += tokens + TOKENS_PER_PASS;
    const { room, shared, merged } = this.model.prepacked;
    // Merging holds one more copy until it has compiled, and only one sampler of a model has merged programs.
    const hasRoom = merged === 0 && shared + MERGED_COPIES < room;
    if (this.tokens > this.mergeAfterTokens && hasRoom) await this.merge();
  }

  private async merge(): Promise<void> {
    const { model, adapter } = this;
    const graphs: CompiledGraph[] = [];
    this.graphs = graphs;
    model.prepacked.merged += MERGED_COPIES;
    const compile: ProgramParts["compile"] = async (outputs) => {
      graphs.push(await model.runtime.compile(outputs));
      return graphs.at(-1)!;
    };
    this.merged = await withMergedProducts(model, adapter, async (products) => {
      const parts = { model, lora: model.lora(NO_LORA), products, compile };
      return {
        prefill: await buildPrefill({ ...parts, steer: steeringHook(adapter.steering) }),
        decode: await buildDecode({ ...parts, steer: steeringHook(adapter.steering) }),
      };
    });
  }
}
