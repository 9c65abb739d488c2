import type { ActivationTrace, TraceRequest } from "../../../domain/analysis/inspected-model.ts";
import type { ModelStructure } from "../../../domain/analysis/model-structure.ts";
import { type Matrix, type NdArray, pickRows } from "../../../domain/analysis/nd-array.ts";
import type { Tokens } from "../../../domain/chat/tokens.ts";
import { backpropagate } from "../graph/autodiff.ts";
import { gatherRows } from "../graph/kernels.ts";
import type { CompiledGraph, GraphInputs } from "../graph/runtime.ts";
import { differentiable, floats, indices32, input, scalar, stopGradient, type Tensor } from "../graph/tensor.ts";
import { type ForwardPass, type Projection, runBlocks } from "../models/architecture.ts";
import type { ResidentModel } from "../resident-model.ts";
import type { LoraAdapter, LoraLayers } from "../weights/lora.ts";
import { EditLayer, inRounds } from "./edit-layer.ts";
import { HookLayout } from "./hook-layout.ts";
import { hookedPass } from "./hooked-pass.ts";
import { layerOf } from "./model-structure.ts";
import { maskKeys, PaddedBatch } from "./padded-batch.ts";
import type { TracePlan } from "./trace-plan.ts";

/** A trace without logits. `final` holds the output layer's input at the positions whose logits were requested. */
export type TraceOutputs = Omit<ActivationTrace, "logits"> & { readonly final?: Matrix };

export interface TraceProgram {
  run(batch: readonly TraceRequest[]): Promise<TraceOutputs[]>;
  readonly release: CompiledGraph["release"];
}

/** Compiles an inspection graph. Layers after the last one that the plan needs are left out. */
export async function compilePlan(
  model: ResidentModel,
  { lora, values }: LoraAdapter,
  structure: ModelStructure,
  plan: TracePlan,
): Promise<TraceProgram> {
  const { architecture } = model;
  const padded = new PaddedBatch(model, lora);
  const shared = plan.sharesForward ? new SharedForwardPass(model, lora) : undefined;
  const editLayers = new Map(
    Object.entries(plan.editLayers).map(([name, length]) => [
      name,
      Array.from({ length }, () => new EditLayer(plan.projects)),
    ]),
  );
  const wanted = new Set([...plan.read, ...editLayers.keys(), ...plan.seeded, ...plan.differentiated, ...plan.frozen]);
  const [activations, taps] = [new Map<string, Tensor>(), new Map<string, Tensor>()];

  function hook(name: string, x: Tensor): Tensor {
    if (!wanted.has(name)) return x;
    const edited = (editLayers.get(name) ?? []).reduce((y: Tensor, editLayer) => editLayer.apply(y), x);
    // Autodiff stops at its targets, so the target is a separate leaf that receives a copy of the gradient.
    const tap = stopGradient(edited);
    const inputs = plan.frozen.includes(name) ? [tap] : [tap, edited];
    taps.set(name, tap);
    activations.set(
      name,
      differentiable(edited, inputs, (dy) => inputs.map(() => dy)),
    );
    return activations.get(name)!;
  }

  const pass = hookedPass(padded, { wants: (name) => wanted.has(name), hook }, shared?.copying(padded.pass.project));
  const final = architecture.finalNorm(pass, runBlocks(architecture, pass));
  const seeds = plan.seeded.map(() => input());
  const objective = differentiable(
    scalar(0),
    plan.seeded.map((name) => activations.get(name)!),
    () => seeds,
  );
  const outputs = [
    ...plan.read.map((name) => activations.get(name)!),
    ...backpropagate(
      objective,
      scalar(1),
      plan.differentiated.map((name) => taps.get(name)!),
    ),
    ...(plan.logits ? [final] : []),
  ];
  const program = outputs.length > 0 ? await model.runtime.compile(outputs) : undefined;

  function* feeds(batch: readonly TraceRequest[], length: number): GraphInputs {
    const texts = batch.map(({ tokens }) => tokens);
    yield* lora.feed(values);
    yield* padded.feed(texts, length);
    yield* shared?.feed(texts, length) ?? [];
    for (const [name, row] of editLayers) {
      const layout = new HookLayout(structure.hooks[name]!, length);
      const rounds = batch.map(({ edits = [] }) => inRounds(edits.filter(({ hook }) => hook === name)));
      for (const [round, editLayer] of row.entries()) {
        yield* editLayer.feed(
          layout,
          texts.map(({ length }, i) => ({ length, edits: rounds[i]![round] ?? [] })),
        );
      }
    }
    for (const [i, name] of plan.seeded.entries()) {
      const layout = new HookLayout(structure.hooks[name]!, length);
      const data = new Float32Array(batch.length * layout.size);
      for (const [text, { tokens, backward }] of batch.entries()) {
        const seed = backward?.seeds[name];
        if (seed) layout.put(data, text, tokens.length, seed.data);
      }
      yield [seeds[i]!, floats(data, layout.batchDims(batch.length))];
    }
  }

  async function run(batch: readonly TraceRequest[]): Promise<TraceOutputs[]> {
    const length = Math.max(...batch.map(({ tokens }) => tokens.length));
    const results = (await program?.run(feeds(batch, length))) ?? [];
    const take = (names: readonly string[]): Map<string, NdArray> =>
      new Map(names.map((name) => [name, results.shift()!]));
    const [read, gradients] = [take(plan.read), take(plan.differentiated)];

    return batch.map(({ tokens, logits, ...request }, text) => {
      const own = (found: Map<string, NdArray>, names: readonly string[] = []): Record<string, NdArray> =>
        Object.fromEntries(
          names.map((name) => [
            name,
            new HookLayout(structure.hooks[name]!, length).take(found.get(name)!.data, text, tokens.length),
          ]),
        );
      const activations = own(read, request.read);
      for (const [name, { data }] of Object.entries(activations)) {
        if (!name.endsWith("hook_attn_scores")) continue;
        maskKeys(data, tokens.length, padded.shape.attention[layerOf(name)]!.window, -Infinity);
      }
      const rows = logits?.positions.map(
        (position) => text * length + (position < 0 ? position + tokens.length : position),
      );
      return {
        activations,
        gradients: own(gradients, request.backward?.of),
        final: rows && pickRows(results[0]!, rows),
      };
    });
  }

  return { run, release: async () => program?.release() };
}

/**
 * Speeds up many backward passes over few texts. Each distinct text runs forward once, and every request copies the
 * outputs of its projections, which are nearly all of the work.
 */
class SharedForwardPass {
  private readonly distinct: PaddedBatch;
  private readonly results = new Map<Projection, Tensor[]>();
  private readonly sources = input("int32");

  constructor(model: ResidentModel, lora: LoraLayers) {
    this.distinct = new PaddedBatch(model, lora);
    const remember: ForwardPass["project"] = (x, projection) => {
      this.results.set(projection, this.distinct.pass.project(x, projection));
      return this.results.get(projection)!;
    };
    runBlocks(model.architecture, hookedPass(this.distinct, { wants: () => false, hook: (_name, x) => x }, remember));
  }

  /** Wraps `project` to copy the shared outputs. Its backward rule is kept, and its forward product is never run. */
  copying(project: ForwardPass["project"]): ForwardPass["project"] {
    return (x, projection) =>
      project(x, projection).map((y, i) =>
        differentiable(gatherRows(this.results.get(projection)![i]!, this.sources), [y], (dy) => [dy]),
      );
  }

  *feed(texts: readonly Tokens[], length: number): GraphInputs {
    const distinct = new Map(texts.map((tokens) => [tokens.join(), tokens]));
    const keys = [...distinct.keys()];
    yield* this.distinct.feed([...distinct.values()], length);
    const starts = texts.map((tokens) => keys.indexOf(tokens.join()) * length);
    yield [
      this.sources,
      indices32(starts.flatMap((start) => Array.from({ length }, (_, position) => start + position))),
    ];
  }
}
