import type { EmbeddedDocument, StoredCollection } from "./vector-store.ts";

export type AddArchiveEntry = (name: string, content: Uint8Array) => Promise<void>;

/** A file of named entries, of which only one at a time is in memory. */
export interface BackupArchive {
  /** The file appears only once `fill` has succeeded and all is on disk. */
  write<T>(fill: (add: AddArchiveEntry) => Promise<T>): Promise<{ result: T; size: number }>;
  /** Reads it through, and rejects with `invalid_data` unless every entry is there, sound, and safely named. */
  verify(onProgress: (bytes: number, total: number) => void): Promise<VerifiedArchive>;
}

export interface VerifiedArchive {
  /** The size of each by its name, in the order of writing. */
  readonly entries: ReadonlyMap<string, number>;
  /** Checks it again, in case the file has changed since. */
  read(name: string): Promise<Uint8Array>;
}

/** Some rows of a table. A table's rows come after those that they refer to. */
export interface TableRows {
  readonly table: string;
  readonly rows: readonly Readonly<Record<string, string | number | null>>[];
}

export interface DatabaseSnapshot {
  readonly migrations: string[];
  readonly folders: ArtifactFolders;
  /** By table. */
  readonly counts: Readonly<Record<string, number>>;
  rows(): AsyncIterable<TableRows>;
}

/** Where in the artifact store the rows say that there are files. */
export interface ArtifactFolders {
  readonly runs: readonly string[];
  readonly checkpoints: readonly string[];
  /** Those of the checkpoints that a run may resume from, and that its later saves may delete or take files from. */
  readonly resumable: readonly string[];
}

/** A database that a service may be writing to. */
export interface BackupSource {
  /** `work` sees one moment, and holds up no writer. */
  snapshot<T>(work: (snapshot: DatabaseSnapshot) => Promise<T>): Promise<T>;
  /** As they are now. */
  folders(): Promise<ArtifactFolders>;
}

export interface RestoreTarget {
  /** Rejects with `conflict` if it has rows or another user. `interrupted` if a restore began here and did not end. */
  checkVacant(): Promise<{ interrupted: boolean }>;
  /** Takes rows of an earlier schema through the migrations since, somewhere else. Resolves to how many result. */
  stage(migrations: readonly string[], rows: AsyncIterable<TableRows>): Promise<number>;
  /** From here until `commit`, no service starts on this database. */
  begin(): Promise<void>;
  /** Adds the staged rows, all or none. */
  commit(onProgress: (rows: number) => void): Promise<void>;
}

/** A collection, or some of its documents. Each collection first comes with none. */
export interface CollectionChunk {
  readonly collection: StoredCollection;
  readonly documents: readonly EmbeddedDocument[];
}

/** One moment of the collections that a backup takes. */
export type VectorDump = () => Iterable<CollectionChunk>;
