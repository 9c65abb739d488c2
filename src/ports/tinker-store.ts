import type { TinkerCheckpoint, TinkerRun } from "../domain/serving/tinker-records.ts";

/** A page request by offset, which is how Tinker's API pages. */
export interface OffsetRange {
  readonly limit: number;
  readonly offset: number;
}

export interface OffsetPage<T> {
  readonly items: T[];
  readonly total: number;
}

/** Stores the training runs and checkpoints of Tinker clients, which outlast a session. Lists are newest first. */
export interface TinkerStore {
  addRun(run: TinkerRun): Promise<void>;
  run(id: string): Promise<TinkerRun | undefined>;
  runs(slice: OffsetRange): Promise<OffsetPage<TinkerRun>>;
  /** Stores a checkpoint, replacing any with the same tinker:// path. */
  putCheckpoint(checkpoint: TinkerCheckpoint): Promise<void>;
  checkpoint(path: string): Promise<TinkerCheckpoint | undefined>;
  checkpoints(slice: OffsetRange): Promise<OffsetPage<TinkerCheckpoint>>;
  checkpointsOf(runId: string): Promise<TinkerCheckpoint[]>;
  /** The checkpoints whose `expiresAt` is no later than `time`. */
  expiredBy(time: string): Promise<TinkerCheckpoint[]>;
  deleteCheckpoint(path: string): Promise<void>;
}
