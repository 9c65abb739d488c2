export interface ArtifactEntry {
  readonly key: string;
  readonly bytes: number;
}

/** Stores files by key, such as `runs/e001/metrics.jsonl`. An empty, `.` or `..` part of a key is `invalid_request`. */
export interface ArtifactStore {
  /** Writes atomically and durably: a reader sees the old content or the new, even after a crash or a racing write. */
  write(key: string, content: Uint8Array | string): Promise<void>;
  /** Rejects with `not_found` if there is no such file. */
  read(key: string): Promise<Uint8Array>;
  /** Every file whose key starts with `folder/`, or all of them for "", in no promised order. */
  list(folder: string): AsyncIterable<ArtifactEntry>;
  /** Removes the file, if there is one. */
  remove(key: string): Promise<void>;
  /** Removes every file whose key starts with `folder/`, if there are any. */
  removeFolder(folder: string): Promise<void>;
}
