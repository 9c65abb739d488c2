import { randomUUID } from "node:crypto";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import { fullMemoryNeeded, refuseIfFullTooLarge } from "../full-memory.ts";
import { memoryLimit, memoryNeeded, refuseIfTooLarge, weightBytes } from "../memory.ts";
import type { Architecture } from "../models/architecture.ts";
import { readArchitecture } from "../models/read-architecture.ts";
import { ResidentModel } from "../resident-model.ts";
import { FullWeights, weightLayout } from "../weights/full-weights.ts";

/** LoRA configs whose programs stay compiled: the base model's and one more, so rank sweeps do not pile them up. */
const KEPT_LORA_CONFIGS = 2;

export interface ModelLease {
  readonly model: ResidentModel;
  end(): void;
}

/** A lease on a model whose weights are all in one array. Whoever takes the first lease fills the array. */
export interface FullLease extends ModelLease {
  readonly weights: FullWeights;
  /** Whether another lease is using the model. */
  isShared(): boolean;
  /** Takes another lease on the same model, which needs no more memory. */
  share(): FullLease;
}

interface PooledModel {
  readonly model: ResidentModel;
  /** The memory that the weights take, with the gradient and moments while a trainer has them. */
  bytes: number;
  leases: number;
  idleTimer?: NodeJS.Timeout;
}

/** Shares each base model among its adapters. An unused model is unloaded after a timeout, or to make room. */
export class ModelPool {
  private readonly entries = new Map<string, PooledModel>();

  constructor(private readonly settings: EngineSettings) {}

  /** `settings` may differ from the pool's in their precision. */
  lease(folder: string, settings = this.settings): ModelLease {
    const key = `${settings.precision} ${folder}`;
    return this.take(key, this.entries.get(key) ?? this.load(key, folder, settings), { keep: true });
  }

  /**
   * Leases a model of full fine-tuning, with memory for `copies` copies of its weights. Leases on the same `checkpoint`
   * share a model. One that has no checkpoint is a trainer's own, and is unloaded with its last lease.
   */
  leaseFull(architecture: Architecture, copies: number, checkpoint?: string): FullLease {
    const key = checkpoint ?? randomUUID();
    if (!this.entries.has(key)) {
      const layout = weightLayout(architecture);
      this.makeRoom(fullMemoryNeeded(architecture, layout.size, copies));
      const need = { name: "This model", weights: layout.size, copies };
      refuseIfFullTooLarge(architecture, need, this.settings, this.residentBytes());
      const weights = new FullWeights(layout);
      const model = new ResidentModel(architecture, weights, this.settings);
      this.entries.set(key, { model, bytes: weights.values.byteLength, leases: 0 });
    }
    const entry = this.entries.get(key)!;
    const weights = entry.model.weights as FullWeights;
    const leaseWith = (extraBytes: number): FullLease => {
      const lease = this.take(key, entry, { keep: checkpoint !== undefined });
      entry.bytes += extraBytes;
      const end = (): void => {
        entry.bytes -= extraBytes;
        lease.end();
      };
      return { model: entry.model, weights, end, isShared: () => entry.leases > 1, share: () => leaseWith(0) };
    };
    return leaseWith((copies - 1) * weights.values.byteLength);
  }

  private take(key: string, entry: PooledModel, { keep }: { keep: boolean }): ModelLease {
    clearTimeout(entry.idleTimer);
    entry.leases++;
    const end = (): void => {
      if (--entry.leases > 0) return;
      if (entry.model.loraConfigCount > KEPT_LORA_CONFIGS) void entry.model.release();
      if (keep) entry.idleTimer = setTimeout(() => this.unload(key), this.settings.idle_seconds * 1000).unref();
      else this.unload(key);
    };
    return { model: entry.model, end };
  }

  private load(key: string, folder: string, settings: EngineSettings): PooledModel {
    const architecture = readArchitecture(folder, folder);
    this.makeRoom(memoryNeeded(architecture, settings));
    refuseIfTooLarge(architecture, "This model", settings, this.residentBytes());

    const model = new ResidentModel(architecture, folder, settings);
    const entry = { model, bytes: weightBytes(architecture, settings), leases: 0 };
    this.entries.set(key, entry);
    return entry;
  }

  private makeRoom(needed: number): void {
    for (const [key, { leases }] of this.entries) {
      if (leases === 0 && this.residentBytes() + needed > memoryLimit(this.settings)) this.unload(key);
    }
  }

  private unload(key: string): void {
    const { model, idleTimer } = this.entries.get(key)!;
    clearTimeout(idleTimer);
    this.entries.delete(key);
    // Force a garbage collection, because an idle process allocates nothing and would never free the weights.
    void model.release().then(() => setImmediate(() => globalThis.gc?.()));
  }

  private residentBytes(): number {
    const copies = ({ prepacked }: ResidentModel): number => 1 + prepacked.shared + prepacked.merged;
    return [...this.entries.values()].reduce((sum, { model, bytes }) => sum + copies(model) * bytes, 0);
  }
}
