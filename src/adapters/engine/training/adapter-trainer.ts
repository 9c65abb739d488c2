import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import type { Datum } from "../../../domain/training/datum.ts";
import type { DropoutSettings } from "../../../ports/backend.ts";
import type { AdamParams, ForwardPassOptions, ForwardPassResult } from "../../../ports/trainer.ts";
import type { ResidentModel } from "../resident-model.ts";
import type { LoraAdapter } from "../weights/lora.ts";
import { type AdamState, adamStep, freshAdamState } from "./adamw.ts";
import { runPass } from "./run-pass.ts";

/** Trains one adapter, and holds its gradient and optimizer state. Calls must not overlap. */
export class AdapterTrainer {
  readonly gradient: Float32Array;
  private pass: Promise<ForwardPassResult> | undefined;
  private passesSinceStep = 0;

  constructor(
    readonly model: ResidentModel,
    readonly settings: EngineSettings,
    readonly adapter: LoraAdapter,
    readonly adam: AdamState = freshAdamState(adapter.values.length),
    readonly dropout?: DropoutSettings,
  ) {
    this.gradient = new Float32Array(adapter.values.length);
  }

  forward(data: readonly Datum[], options: ForwardPassOptions = {}): Promise<ForwardPassResult> {
    this.pass = runPass(this, data, options);
    return this.pass;
  }

  forwardBackward(data: readonly Datum[], options: ForwardPassOptions = {}): Promise<ForwardPassResult> {
    // The masks depend only on what a checkpoint holds and on the calls since, so a resumed run draws the same ones.
    const position = [Math.max(0, ...this.adam.steps.values()), this.passesSinceStep++];
    const dropout = this.dropout && { rate: this.dropout.rate, seed: [this.dropout.seed, ...position] };
    this.pass = runPass(this, data, options, { gradient: this.gradient, dropout });
    return this.pass;
  }

  /** Resolves when no pass is using the model. An aborted pass still finishes its current packed batch. */
  async idle(): Promise<void> {
    await this.pass?.catch(() => {});
  }

  optimStep(params: AdamParams): { gradNorm: number } {
    const { values, lora } = this.adapter;
    const gradNorm = adamStep(values, this.gradient, lora.layout, this.adam, params);
    this.gradient.fill(0);
    this.passesSinceStep = 0;
    return { gradNorm };
  }
}
