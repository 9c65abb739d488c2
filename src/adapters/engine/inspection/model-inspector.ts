import { setImmediate } from "node:timers/promises";
import pLimit from "p-limit";
import type { ActivationTrace, TraceRequest } from "../../../domain/analysis/inspected-model.ts";
import type { AdaptedModule, ModelStructure } from "../../../domain/analysis/model-structure.ts";
import { type Matrix, type NdArray, stackRows } from "../../../domain/analysis/nd-array.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import type { Inspector } from "../../../ports/inspector.ts";
import { gemm } from "../graph/kernels.ts";
import type { CompiledGraph, OnnxRuntime } from "../graph/runtime.ts";
import { floats, input } from "../graph/tensor.ts";
import { inspectionBytes, tokensThatFit } from "../memory.ts";
import type { ResidentModel } from "../resident-model.ts";
import type { ModelWeights } from "../weights/full-weights.ts";
import type { LoraAdapter } from "../weights/lora.ts";
import { checkShape, checkTokenIds, checkTraceRequest } from "./check-request.ts";
import { structureOf } from "./model-structure.ts";
import { OutputLayer } from "./output-layer.ts";
import { type BatchLimits, inBatches, kindOf, planFor, type TracePlan } from "./trace-plan.ts";
import { compilePlan, type TraceOutputs, type TraceProgram } from "./trace-program.ts";

/** Few compiled programs are cached, because each holds on to the memory of its largest pass. */
const KEPT_PROGRAMS = 4;

export class ModelInspector implements Inspector {
  readonly structure: ModelStructure;
  private readonly output: OutputLayer;
  private readonly product: MatmulProgram;
  private readonly room: BatchLimits;
  /** The compiled programs, keyed by plan, with the least recently used first. */
  private readonly programs = new Map<string, TraceProgram>();
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly model: ResidentModel,
    settings: EngineSettings,
    private readonly adapter: LoraAdapter,
  ) {
    this.output = new OutputLayer(model, adapter);
    this.product = new MatmulProgram(model.runtime);
    this.structure = structureOf(model, adapter.lora, this.output.norm);
    this.room = {
      tokens: Math.min(settings.pack_tokens, tokensThatFit(model.architecture, settings)),
      bytes: inspectionBytes(model.architecture, settings),
    };
  }

  run(requests: readonly TraceRequest[], signal?: AbortSignal): Promise<ActivationTrace[]> {
    return this.inTurn(async () => {
      for (const [i, request] of requests.entries()) {
        this.model.checkTokens(`Text ${i + 1}`, request.tokens);
        checkTraceRequest(this.structure, request);
      }
      const traces: ActivationTrace[] = Array(requests.length);
      const numbered = requests.map((request, index) => ({ ...request, index }));
      for (const kind of new Set(requests.map(kindOf))) {
        const alike = numbered.filter((request) => kindOf(request) === kind);
        const plan = planFor(this.structure, alike);
        for (const batch of inBatches(alike, this.structure, plan, this.room)) {
          // Kernels block the thread, so a cancellation can only arrive between them.
          await setImmediate();
          signal?.throwIfAborted();
          const outputs = await (await this.program(plan)).run(batch);
          const logits = await this.logits(batch, outputs, signal);
          for (const [i, { activations, gradients }] of outputs.entries()) {
            traces[batch[i]!.index] = { activations, gradients, logits: logits[i] };
          }
        }
      }
      return traces;
    });
  }

  unembed(residuals: Matrix, { normalize = true } = {}, signal?: AbortSignal): Promise<Matrix> {
    return this.inTurn(() => {
      checkShape("The matrix to unembed", residuals, [[residuals.dims[0] ?? 1, this.structure.width]]);
      return this.output.allLogits(residuals, normalize, signal);
    });
  }

  async logitDirections(tokens: readonly number[]): Promise<{ directions: Matrix; biases: NdArray }> {
    checkTokenIds(this.structure, tokens);
    return this.inTurn(() => this.output.directions(tokens));
  }

  async adaptedModules(): Promise<AdaptedModule[]> {
    return adaptedModules(this.model.weights, this.adapter);
  }

  multiply(a: Matrix, b: Matrix): Promise<Matrix> {
    return this.inTurn(() => this.product.of(a, b));
  }

  close(): Promise<void> {
    return this.inTurn(async () => {
      for (const program of [this.output, this.product, ...this.programs.values()]) await program.release();
      this.programs.clear();
    });
  }

  /** Computes logits. Full-vocabulary requests share one multiplication, as reading the matrix is most of the cost. */
  private async logits(
    batch: readonly TraceRequest[],
    outputs: readonly TraceOutputs[],
    signal?: AbortSignal,
  ): Promise<(Matrix | undefined)[]> {
    const { vocabulary } = this.structure;
    const whole = outputs.flatMap(({ final }, i) => (final && !batch[i]!.logits?.tokens ? [final] : []));
    let rest = (await this.output.allLogits(stackRows(whole), false, signal)).data;

    return outputs.map(({ final }, i) => {
      if (!final) return undefined;
      const tokens = batch[i]!.logits?.tokens;
      if (tokens) return this.output.someLogits(final, tokens);
      const data = rest.subarray(0, final.dims[0]! * vocabulary);
      rest = rest.subarray(data.length);
      return { data, dims: [final.dims[0]!, vocabulary] };
    });
  }

  private async program(plan: TracePlan): Promise<TraceProgram> {
    const key = JSON.stringify(plan);
    const program = this.programs.get(key) ?? (await compilePlan(this.model, this.adapter, this.structure, plan));
    this.programs.delete(key);
    this.programs.set(key, program);
    for (const [stale, unused] of [...this.programs].slice(0, -KEPT_PROGRAMS)) {
      this.programs.delete(stale);
      await unused.release();
    }
    return program;
  }
}

function adaptedModules(weights: ModelWeights, { lora, values }: LoraAdapter): AdaptedModule[] {
  const { layout, config } = lora;
  return lora.projections.flatMap((projection) => {
    const norms = weights.norms(projection);
    return projection.modules.flatMap(({ name, width }, i) => {
      if (!layout.has(name)) return [];
      const [a, b] = layout.get(name)!.map(([start, end]) => values.slice(start, end));
      const factors = { a: floats(a!, [config.rank, projection.inputWidth]), b: floats(b!, [width, config.rank]) };
      return { name, frozenNorm: norms[i]!, update: { ...factors, scale: config.alpha / config.rank } };
    });
  });
}

/** A lazily compiled program that computes a bᵀ for matrices of any size. */
class MatmulProgram {
  private readonly a = input();
  private readonly b = input();
  private program: CompiledGraph | undefined;

  constructor(private readonly runtime: OnnxRuntime) {}

  async of(a: Matrix, b: Matrix): Promise<Matrix> {
    this.program ??= await this.runtime.compile([gemm(this.a, this.b, { transB: true })]);
    const [product] = await this.program.run([
      [this.a, a],
      [this.b, b],
    ]);
    return product!;
  }

  async release(): Promise<void> {
    await this.program?.release();
    this.program = undefined;
  }
}
