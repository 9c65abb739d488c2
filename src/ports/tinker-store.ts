import type { TinkerCheckpoint, TinkerRun } from "../domain/serving/tinker-records.ts";

/** Tinker pages by offset. */
export interface OffsetRange {
  readonly limit: number;
  readonly offset: number;
}

export interface OffsetPage<T> {
  readonly items: T[];
  readonly total: number;
}

/** What outlasts a Tinker client's session. Lists are newest first. */
export interface TinkerStore {
  addRun(run: TinkerRun): Promise<void>;
  run(id: string): Promise<TinkerRun | undefined>;
  runs(slice: OffsetRange): Promise<OffsetPage<TinkerRun>>;
  /** Replaces the one with the same tinker:// path. */
  putCheckpoint(checkpoint: TinkerCheckpoint): Promise<void>;
  checkpoint(path: string): Promise<TinkerCheckpoint | undefined>;
  checkpoints(slice: OffsetRange): Promise<OffsetPage<TinkerCheckpoint>>;
  checkpointsOf(runId: string): Promise<TinkerCheckpoint[]>;
  /** Those whose `expiresAt` is no later than `time`. */
  expiredBy(time: string): Promise<TinkerCheckpoint[]>;
  deleteCheckpoint(path: string): Promise<void>;
}
