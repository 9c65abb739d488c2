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
import type { OpenModel } from "./hosted-model.ts";

const MAX_TTL_SECONDS = 3653 * 86_400;

export interface SaveRequest {
  readonly kind: CheckpointKind;
  readonly name: string;
  readonly overwrite: boolean;
  readonly ttlSeconds?: number;
  readonly metadata?: UserMetadata;
}

interface Found {
  readonly checkpoint: TinkerCheckpoint;
  readonly run: TinkerRun;
}

export interface RunHistory {
  readonly run: TinkerRun;
  readonly checkpoints: readonly TinkerCheckpoint[];
}

/** What Tinker clients have saved. Expired checkpoints are deleted whenever any are saved or looked for. */
@injectable()
export class TinkerCheckpoints {
  constructor(
    @inject(TOKENS.tinkerStore) private readonly store: TinkerStore,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(TOKENS.clock) private readonly clock: Clock,
  ) {}

  /** New files are written before the record moves to them, so a crash leaves the old checkpoint or the new. */
  async save(
    { run, trainer }: OpenModel,
    { kind, name, overwrite, ttlSeconds, metadata }: SaveRequest,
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

  /** With a `baseModel`, refuses a checkpoint that was trained from another. */
  async find(path: string, baseModel?: string): Promise<Found | undefined> {
    await this.deleteExpired();
    const checkpoint = await this.store.checkpoint(path);
    if (!checkpoint) return undefined;
    const run = await this.run(checkpoint.runId);
    if (baseModel === undefined || baseModel === run.baseModel) return { checkpoint, run };
    throw new TunesmithError("invalid_request", `${path} was trained from ${run.baseModel}, not ${baseModel}.`);
  }

  async get(path: string, baseModel?: string): Promise<Found> {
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

  async history(runId: string): Promise<RunHistory> {
    await this.deleteExpired();
    return { run: await this.run(runId), checkpoints: await this.store.checkpointsOf(runId) };
  }

  async histories(slice: OffsetRange): Promise<OffsetPage<RunHistory>> {
    const { items, total } = await this.store.runs(slice);
    return { items: await Promise.all(items.map(({ id }) => this.history(id))), total };
  }

  /** Counted from now. Without a time to live, it is kept for good. */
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

  /** These are all the embedded engine's, whose paths are folders of the artifact store. */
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
