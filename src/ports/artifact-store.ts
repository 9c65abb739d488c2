export interface ArtifactEntry {
  readonly key: string;
  readonly bytes: number;
}

/** Files by key, such as `runs/e001/checkpoints.jsonl`. A key with an empty, `.` or `..` part is an `invalid_request`. */
export interface ArtifactStore {
  /** Atomic and durable: a reader sees the old content or the new, even after a crash or beside another writer. */
  write(key: string, content: Uint8Array | string): Promise<void>;
  /** Rejects with `not_found`. */
  read(key: string): Promise<Uint8Array>;
  /** Every file whose key starts with `folder/`, or all of them for "", in no promised order. */
  list(folder: string): AsyncIterable<ArtifactEntry>;
  /** Removes the file, if there is one. */
  remove(key: string): Promise<void>;
  /** Removes every file whose key starts with `folder/`, if there are any. */
  removeFolder(folder: string): Promise<void>;
}
