import type { EmbeddedDocument, StoredCollection } from "./vector-store.ts";

export type AddArchiveEntry = (name: string, content: Uint8Array) => Promise<void>;

/** A backup file made of named entries. Only one entry at a time is held in memory. */
export interface BackupArchive {
  /** Writes the archive. The file appears only once `fill` has succeeded and everything is on disk. */
  write<T>(fill: (add: AddArchiveEntry) => Promise<T>): Promise<{ result: T; size: number }>;
  /** Reads the whole archive. Rejects with `invalid_data` if an entry is missing, damaged or unsafely named. */
  verify(onProgress: (bytes: number, total: number) => void): Promise<VerifiedArchive>;
}

export interface VerifiedArchive {
  /** The size in bytes of each entry, by name, in the order they were written. */
  readonly entries: ReadonlyMap<string, number>;
  /** Reads an entry and verifies its checksum again, in case the file has changed since it was verified. */
  read(name: string): Promise<Uint8Array>;
}

/** A batch of rows from one table. In a backup, a table comes after the tables that its foreign keys refer to. */
export interface TableRows {
  readonly table: string;
  readonly rows: readonly Readonly<Record<string, string | number | null>>[];
}

export interface DatabaseSnapshot {
  readonly migrations: string[];
  readonly folders: ArtifactFolders;
  /** The number of rows in each table. */
  readonly counts: Readonly<Record<string, number>>;
  rows(): AsyncIterable<TableRows>;
}

/** The folders of the artifact store that the database refers to. */
export interface ArtifactFolders {
  readonly runs: readonly string[];
  readonly checkpoints: readonly string[];
  /** The checkpoints that a run may resume from. The run's later saves may delete these, or some of their files. */
  readonly resumable: readonly string[];
}

/** The database to back up. A running service may be writing to it. */
export interface DatabaseToBackUp {
  /** Runs `work` on a consistent snapshot of the database, without blocking writers. */
  snapshot<T>(work: (snapshot: DatabaseSnapshot) => Promise<T>): Promise<T>;
  /** The folders that the database refers to now, outside any snapshot. */
  folders(): Promise<ArtifactFolders>;
}

export interface RestoreTarget {
  /** Rejects with `conflict` if the database has rows or is in use. `interrupted` means a restore did not finish. */
  checkVacant(): Promise<{ interrupted: boolean }>;
  /** Loads the rows into a temporary database and migrates them to the current schema. Returns the row count. */
  stage(migrations: readonly string[], rows: AsyncIterable<TableRows>): Promise<number>;
  /** Marks the database as being restored, so that no service starts on it until `commit`. */
  begin(): Promise<void>;
  /** Copies the staged rows into the database in one transaction. */
  commit(onProgress: (rows: number) => void): Promise<void>;
}

/** A batch of a collection's documents. The first chunk of each collection has no documents. */
export interface CollectionChunk {
  readonly collection: StoredCollection;
  readonly documents: readonly EmbeddedDocument[];
}

/** Reads a consistent snapshot of all collections, for a backup. */
export type VectorDump = () => Iterable<CollectionChunk>;
