import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import { memoryLimit, memoryNeeded, refuseIfTooLarge, weightBytes } from "../memory.ts";
import { readArchitecture } from "../models/read-architecture.ts";
import { ResidentModel } from "../resident-model.ts";

/** LoRA configs whose programs stay compiled: the base model's and one more, so rank sweeps do not pile them up. */
const KEPT_LORA_CONFIGS = 2;

export interface ModelLease {
  readonly model: ResidentModel;
  end(): void;
}

interface PooledModel {
  readonly model: ResidentModel;
  leases: number;
  idleTimer?: NodeJS.Timeout;
}

/** Shares each base model among its adapters. An unused model is unloaded after a timeout, or to make room. */
export class ModelPool {
  private readonly entries = new Map<string, PooledModel>();

  constructor(private readonly settings: EngineSettings) {}

  lease(folder: string): ModelLease {
    const entry = this.entries.get(folder) ?? this.load(folder);
    clearTimeout(entry.idleTimer);
    entry.leases++;
    const end = (): void => {
      if (--entry.leases > 0) return;
      if (entry.model.loraConfigCount > KEPT_LORA_CONFIGS) void entry.model.release();
      entry.idleTimer = setTimeout(() => this.unload(folder), this.settings.idle_seconds * 1000).unref();
    };
    return { model: entry.model, end };
  }

  private load(folder: string): PooledModel {
    const architecture = readArchitecture(folder, folder);
    const needed = memoryNeeded(architecture, this.settings);
    for (const [other, { leases }] of this.entries) {
      if (leases === 0 && this.residentBytes() + needed > memoryLimit(this.settings)) this.unload(other);
    }
    refuseIfTooLarge(architecture, "This model", this.settings, this.residentBytes());

    const entry = { model: new ResidentModel(architecture, folder, this.settings), leases: 0 };
    this.entries.set(folder, entry);
    return entry;
  }

  private unload(folder: string): void {
    const { model, idleTimer } = this.entries.get(folder)!;
    clearTimeout(idleTimer);
    this.entries.delete(folder);
    // Force a garbage collection, because an idle process allocates nothing and would never free the weights.
    void model.release().then(() => setImmediate(() => globalThis.gc?.()));
  }

  private residentBytes(): number {
    return [...this.entries.values()].reduce(
      (sum, { model }) => sum + weightBytes(model.architecture, this.settings),
      0,
    );
  }
}
