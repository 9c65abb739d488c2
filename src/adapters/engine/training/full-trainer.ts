import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import type { Datum } from "../../../domain/training/datum.ts";
import type { AdamParams, ForwardPassOptions, ForwardPassResult } from "../../../ports/trainer.ts";
import { sizeOf } from "../graph/tensor.ts";
import type { ResidentModel } from "../resident-model.ts";
import { type CheckpointIndex, newIndex, type PartKind } from "../weights/full-checkpoint.ts";
import type { FullWeights } from "../weights/full-weights.ts";
import { NO_LORA } from "../weights/lora.ts";
import { type AdamState, adamStep, freshAdamState } from "./adamw.ts";
import type { BackwardOptions } from "./loss-program.ts";
import { runPass } from "./run-pass.ts";

/** The name of the optimizer's only parameter group. */
const ALL = "all";

/** Trains all of a model's weights in place, and holds their gradient and optimizer state. Calls must not overlap. */
export class FullTrainer {
  // The operating system backs these arrays with memory only once they are written, which a reference model never does.
  readonly gradient: Float32Array;
  private readonly adam: AdamState;
  private pass: Promise<ForwardPassResult> | undefined;

  /** `trained` may be replaced by a copy between calls. `step` is the number of steps behind the optimizer's state. */
  constructor(
    public trained: { readonly model: ResidentModel; readonly weights: FullWeights },
    private readonly settings: EngineSettings,
    step = 0,
  ) {
    this.gradient = new Float32Array(trained.weights.layout.size);
    this.adam = freshAdamState(this.gradient.length);
    this.adam.steps.set(ALL, step);
  }

  forward(data: readonly Datum[], options: ForwardPassOptions = {}): Promise<ForwardPassResult> {
    return this.run(data, options);
  }

  forwardBackward(data: readonly Datum[], options: ForwardPassOptions = {}): Promise<ForwardPassResult> {
    return this.run(data, options, { gradient: this.gradient });
  }

  /** Resolves when no pass is using the model. */
  async idle(): Promise<void> {
    await this.pass?.catch(() => {});
  }

  optimStep(params: AdamParams): { gradNorm: number } {
    const { tensors, buffers } = this.trained.weights.layout;
    const spans = [...tensors]
      .filter(([name]) => !buffers.has(name))
      .map(([, { offset, dims }]) => [offset, offset + sizeOf(dims)] as const);
    const layout = new Map([[ALL, spans]]);
    const gradNorm = adamStep(this.trained.weights.values, this.gradient, layout, this.adam, params);
    this.gradient.fill(0);
    return { gradNorm };
  }

  checkpointIndex(): CheckpointIndex {
    return newIndex(this.trained.weights.layout, this.adam.steps.get(ALL)!);
  }

  /** Returns the array that a checkpoint's parts of this kind hold. */
  array(kind: PartKind): Float32Array {
    return { weights: this.trained.weights.values, exp_avg: this.adam.mean, exp_avg_sq: this.adam.square }[kind];
  }

  private run(
    data: readonly Datum[],
    options: ForwardPassOptions,
    backward?: BackwardOptions,
  ): Promise<ForwardPassResult> {
    const { model } = this.trained;
    const adapter = { lora: model.lora(NO_LORA), values: new Float32Array() };
    this.pass = runPass({ model, settings: this.settings, adapter }, data, options, backward);
    return this.pass;
  }
}
