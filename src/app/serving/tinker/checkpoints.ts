import { randomUUID } from "node:crypto";
import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import {
  type CheckpointKind,
  checkCheckpointName,
  type TinkerCheckpoint,
  type TinkerRun,
  tinkerPath,
  type UserMetadata,
} from "../../../domain/serving/tinker-records.ts";
import type { ArtifactStore } from "../../../ports/artifact-store.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { OffsetPage, OffsetRange, TinkerStore } from "../../../ports/tinker-store.ts";
import { TOKENS } from "../../tokens.ts";
import type { LoadedTrainer } from "./hosted-model.ts";

const MAX_TTL_SECONDS = 3653 * 86_400;

export interface SaveCheckpointRequest {
  readonly kind: CheckpointKind;
  readonly name: string;
  readonly overwrite: boolean;
  readonly ttlSeconds?: number;
  readonly metadata?: UserMetadata;
}

interface CheckpointWithRun {
  readonly checkpoint: TinkerCheckpoint;
  readonly run: TinkerRun;
}

export interface RunWithCheckpoints {
  readonly run: TinkerRun;
  readonly checkpoints: readonly TinkerCheckpoint[];
}

/** Manages the checkpoints that Tinker clients save. Expired ones are deleted on each save and lookup. */
@injectable()
export class TinkerCheckpoints {
  constructor(
    @inject(TOKENS.tinkerStore) private readonly store: TinkerStore,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(TOKENS.clock) private readonly clock: Clock,
  ) {}

  /** Files are written before the record is updated, so a crash leaves either the old checkpoint or the new one. */
  async save(
    { run, trainer }: LoadedTrainer,
    { kind, name, overwrite, ttlSeconds, metadata }: SaveCheckpointRequest,
  ): Promise<string> {
    checkCheckpointName(name);
    const expiresAt = this.expiry(ttlSeconds);
    const path = tinkerPath({ runId: run.id, kind, name });
    await this.deleteExpired();
    const old = await this.store.checkpoint(path);
    if (old && !overwrite) {
      throw new TunesmithError("conflict", `${path} already exists. Choose another name, or pass overwrite.`);
    }
    const saved = await trainer.save(randomUUID());
    await this.store.putCheckpoint({
      runId: run.id,
      kind,
      name,
      ...saved,
      metadata,
      createdAt: this.timeIn(0),
      expiresAt,
    });
    if (old) await this.removeFiles(old);
    return path;
  }

  /** Throws if `baseModel` is given and the checkpoint was trained from a different model. */
  async find(path: string, baseModel?: string): Promise<CheckpointWithRun | undefined> {
    await this.deleteExpired();
    const checkpoint = await this.store.checkpoint(path);
    if (!checkpoint) return undefined;
    const run = await this.run(checkpoint.runId);
    if (baseModel === undefined || baseModel === run.baseModel) return { checkpoint, run };
    throw new TunesmithError("invalid_request", `${path} was trained from ${run.baseModel}, not ${baseModel}.`);
  }

  async get(path: string, baseModel?: string): Promise<CheckpointWithRun> {
    const found = await this.find(path, baseModel);
    if (found) return found;
    throw new TunesmithError("not_found", `There is no checkpoint ${path}. It may have expired or been deleted.`);
  }

  async list(slice: OffsetRange): Promise<OffsetPage<TinkerCheckpoint>> {
    await this.deleteExpired();
    return this.store.checkpoints(slice);
  }

  async run(id: string): Promise<TinkerRun> {
    const run = await this.store.run(id);
    if (run) return run;
    throw new TunesmithError("not_found", `There is no training run ${id}.`);
  }

  async history(runId: string): Promise<RunWithCheckpoints> {
    await this.deleteExpired();
    return { run: await this.run(runId), checkpoints: await this.store.checkpointsOf(runId) };
  }

  async histories(slice: OffsetRange): Promise<OffsetPage<RunWithCheckpoints>> {
    const { items, total } = await this.store.runs(slice);
    return { items: await Promise.all(items.map(({ id }) => this.history(id))), total };
  }

  /** Sets a checkpoint's time to live, counted from now. Without one, the checkpoint never expires. */
  async setTtl(path: string, ttlSeconds: number | undefined): Promise<void> {
    const { checkpoint } = await this.get(path);
    await this.store.putCheckpoint({ ...checkpoint, expiresAt: this.expiry(ttlSeconds) });
  }

  async delete(path: string): Promise<void> {
    await this.discard((await this.get(path)).checkpoint);
  }

  private async deleteExpired(): Promise<void> {
    for (const checkpoint of await this.store.expiredBy(this.timeIn(0))) await this.discard(checkpoint);
  }

  private async discard(checkpoint: TinkerCheckpoint): Promise<void> {
    await this.store.deleteCheckpoint(tinkerPath(checkpoint));
    await this.removeFiles(checkpoint);
  }

  /** Only the embedded engine makes these checkpoints, so their paths are folders in the artifact store. */
  private async removeFiles({ statePath, samplerPath }: TinkerCheckpoint): Promise<void> {
    for (const folder of new Set([statePath, samplerPath])) await this.artifacts.removeFolder(folder);
  }

  private expiry(ttlSeconds: number | undefined): string | undefined {
    if (ttlSeconds === undefined) return undefined;
    if (ttlSeconds <= MAX_TTL_SECONDS) return this.timeIn(ttlSeconds);
    throw new TunesmithError("invalid_request", "ttl_seconds is over ten years. Leave it out to keep a checkpoint.");
  }

  private timeIn(seconds: number): string {
    return new Date(this.clock.now() + seconds * 1000).toISOString();
  }
}
