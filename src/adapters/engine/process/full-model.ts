import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import type { AdamParams } from "../../../ports/trainer.ts";
import { FULL_TRAINING_COPIES, settingsForFull } from "../full-memory.ts";
import { readArchitecture } from "../models/read-architecture.ts";
import type { ResidentModel } from "../resident-model.ts";
import { FullTrainer } from "../training/full-trainer.ts";
import { BaseWeights } from "../weights/base-weights.ts";
import {
  type CheckpointIndex,
  type CheckpointPart,
  checkFits,
  readPart,
  writePart,
} from "../weights/full-checkpoint.ts";
import type { FullWeights } from "../weights/full-weights.ts";
import type { FullLease, ModelLease, ModelPool } from "./model-pool.ts";

export interface FullModelRequest {
  /** The base model's folder. */
  readonly folder: string;
  /** The checkpoint whose parts will be loaded. Without one, the weights are the base model's. */
  readonly index?: CheckpointIndex;
  /** Present for a trainer. `optimizer` is whether the checkpoint's optimizer state will be loaded too. */
  readonly training?: { readonly frozen: boolean; readonly optimizer: boolean };
}

/** The parts that each model's weights have been filled from. Samplers of one checkpoint share its model. */
const loadedParts = new WeakMap<FullWeights, Set<string>>();

/** One handle's use of a model of full fine-tuning, whose checkpoints pass between the processes a part at a time. */
export class FullModel implements ModelLease {
  private constructor(
    private lease: FullLease,
    private readonly pool: ModelPool,
    /** The engine's settings, with the memory that is left beside the copies of the weights. */
    readonly settings: EngineSettings,
    readonly trainer?: FullTrainer,
  ) {}

  static open({ folder, index, training }: FullModelRequest, pool: ModelPool, engine: EngineSettings): FullModel {
    const architecture = readArchitecture(folder, folder);
    const copies = training && !training.frozen ? FULL_TRAINING_COPIES : 1;
    const lease = pool.leaseFull(architecture, copies, training ? undefined : index?.id);
    try {
      const { layout } = lease.weights;
      if (index) checkFits(index, layout);
      else lease.weights.copyFrom(new BaseWeights(folder, "fp32"));
      const settings = settingsForFull(architecture, layout.size, copies, engine);
      const trainer = training && new FullTrainer(lease, settings, training.optimizer ? index?.step : 0);
      return new FullModel(lease, pool, settings, trainer);
    } catch (error) {
      lease.end();
      throw error;
    }
  }

  get model(): ResidentModel {
    return this.lease.model;
  }

  get loadedFiles(): string[] {
    return [...(loadedParts.get(this.lease.weights) ?? [])];
  }

  load(part: CheckpointPart, bytes: Uint8Array): void {
    const { weights } = this.lease;
    readPart(part, bytes, weights, this.trainer?.array(part.kind) ?? weights.values);
    loadedParts.set(weights, (loadedParts.get(weights) ?? new Set<string>()).add(part.file));
  }

  save(part: CheckpointPart): Uint8Array {
    return writePart(part, this.lease.weights, this.trainer!.array(part.kind));
  }

  /** Shares the current weights with a sampler. They are copied only if a step is taken while it is open. */
  snapshot(): FullModel {
    return new FullModel(this.lease.share(), this.pool, this.settings);
  }

  optimStep(params: AdamParams): { gradNorm: number } {
    if (this.lease.isShared()) {
      const shared = this.lease;
      this.lease = shared.share();
      // The trainer's lease ends first, so that the gradient and moments are not counted twice.
      shared.end();
      const copy = this.pool.leaseFull(shared.model.architecture, FULL_TRAINING_COPIES);
      copy.weights.values.set(shared.weights.values);
      this.lease.end();
      this.lease = this.trainer!.trained = copy;
    }
    return this.trainer!.optimStep(params);
  }

  end(): void {
    this.lease.end();
  }
}
