import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import type { Datum } from "../../../domain/training/datum.ts";
import type { AdamParams, PassOptions, PassResult } from "../../../ports/trainer.ts";
import type { ResidentModel } from "../resident-model.ts";
import type { LoraAdapter } from "../weights/lora.ts";
import { type AdamState, adamStep, freshAdamState } from "./adamw.ts";
import { runPass } from "./run-pass.ts";

/** Trains one adapter, and holds its gradient and optimizer state. Calls must not overlap. */
export class AdapterTrainer {
  readonly gradient: Float32Array;
  private pass: Promise<PassResult> | undefined;

  constructor(
    readonly model: ResidentModel,
    readonly settings: EngineSettings,
    readonly adapter: LoraAdapter,
    readonly adam: AdamState = freshAdamState(adapter.values.length),
  ) {
    this.gradient = new Float32Array(adapter.values.length);
  }

  forward(data: readonly Datum[], options: PassOptions = {}): Promise<PassResult> {
    this.pass = runPass(this, data, options);
    return this.pass;
  }

  forwardBackward(data: readonly Datum[], options: PassOptions = {}): Promise<PassResult> {
    this.pass = runPass(this, data, options, this.gradient);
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
    return { gradNorm };
  }
}
