import { TunesmithError } from "../../../domain/errors.ts";
import { type BackupManifest, badBackup, MANIFEST, readManifest } from "../../../domain/operations/backup-manifest.ts";
import { sum } from "../../../domain/statistics/moments.ts";
import { parseJson } from "../../../domain/text/json.ts";
import type { ArtifactStore } from "../../../ports/artifact-store.ts";
import type { BackupArchive, RestoreTarget, TableRows, VerifiedArchive } from "../../../ports/backup.ts";
import type { VectorStore } from "../../../ports/vector-store.ts";
import { ARTIFACTS, decodeRows, decodeVectors, type OnBackupProgress, TABLES, VECTORS } from "./archive-format.ts";
import type { BackupContents } from "./back-up.ts";

export interface RestoreTargets {
  readonly database: RestoreTarget;
  readonly artifacts: ArtifactStore;
  readonly vectors: VectorStore;
  /** Returns the existing collections that prevent these collections from being restored. */
  collectionsInTheWay(restored: readonly string[]): Promise<string[]>;
}

export interface CheckedBackup extends VerifiedArchive {
  readonly manifest: BackupManifest;
}

export async function checkBackup(archive: BackupArchive, onStep: OnBackupProgress): Promise<CheckedBackup> {
  const { entries, read } = await archive.verify((done, total) => onStep({ stage: "checking the file", done, total }));
  const manifest = readManifest(parseJson(new TextDecoder().decode(await read(MANIFEST))));
  for (const name of entries.keys()) {
    const belongs = name === MANIFEST || [TABLES, VECTORS, ARTIFACTS].some((folder) => name.startsWith(folder));
    if (!belongs) throw badBackup(`${name} does not belong in a backup`);
  }
  return { entries, read, manifest };
}

/**
 * Makes every check before the first write. The rows are written last, in one transaction, and no service starts until
 * then, so an interrupted restore cannot pass for a complete one. Running the restore again finishes it.
 */
export async function restore(
  backup: CheckedBackup,
  targets: RestoreTargets,
  onStep: OnBackupProgress,
): Promise<BackupContents> {
  const { database, artifacts, vectors } = targets;
  const { manifest } = backup;
  const { interrupted } = await database.checkVacant();
  // Files left by an interrupted run of the same restore may be overwritten.
  for await (const { key } of artifacts.list("")) {
    if (!interrupted || !backup.entries.has(ARTIFACTS + key)) throw notEmptyError(`The artifact store has ${key}`);
  }
  for (const name of await targets.collectionsInTheWay(manifest.collections)) {
    if (!interrupted || !manifest.collections.includes(name)) throw notEmptyError(`The vector store has "${name}"`);
  }
  const rows = await database.stage(manifest.migrations, rowsIn(backup, onStep));

  await database.begin();
  const files = await restoreFiles(backup, artifacts, onStep);
  await restoreVectors(backup, vectors, onStep);
  await database.commit((done) => onStep({ stage: "copying rows", done, total: rows }));
  return { ...manifest, files };
}

async function* rowsIn(backup: CheckedBackup, onStep: OnBackupProgress): AsyncGenerator<TableRows> {
  const total = sum(Object.values(backup.manifest.rows));
  let done = 0;
  for (const [name] of entriesIn(backup, TABLES)) {
    const part = decodeRows(name, await backup.read(name));
    yield part;
    done += part.rows.length;
    onStep({ stage: "checking rows", done, total });
  }
  if (done !== total) throw badBackup(`it has ${done} of its ${total} rows`);
}

async function restoreFiles(
  backup: VerifiedArchive,
  artifacts: ArtifactStore,
  onStep: OnBackupProgress,
): Promise<number> {
  const files = entriesIn(backup, ARTIFACTS);
  const total = sum(files.map(([, bytes]) => bytes));
  let done = 0;
  for (const [name, bytes] of files) {
    await artifacts.write(name.slice(ARTIFACTS.length), await backup.read(name));
    done += bytes;
    onStep({ stage: "copying files", done, total });
  }
  return files.length;
}

async function restoreVectors(backup: VerifiedArchive, vectors: VectorStore, onStep: OnBackupProgress): Promise<void> {
  let done = 0;
  for (const [name] of entriesIn(backup, VECTORS)) {
    const { collection, documents } = decodeVectors(name, await backup.read(name));
    await (documents.length === 0 ? vectors.save(collection) : vectors.upsert(collection, documents));
    done = documents.length === 0 ? 0 : done + documents.length;
    onStep({ stage: "copying vectors", done, total: collection.documents });
  }
}

function entriesIn({ entries }: VerifiedArchive, folder: string): [name: string, bytes: number][] {
  return [...entries].filter(([name]) => name.startsWith(folder));
}

function notEmptyError(finding: string): TunesmithError {
  return new TunesmithError("conflict", `${finding}, and a restore overwrites nothing. Restore into an empty one.`);
}
