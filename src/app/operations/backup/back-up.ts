import { posix } from "node:path";
import { orUndefined, TunesmithError } from "../../../domain/errors.ts";
import { BACKUP_FORMAT, type BackupManifest, MANIFEST } from "../../../domain/operations/backup-manifest.ts";
import { KEY_FILE } from "../../../domain/operations/storage/project-layout.ts";
import { collect } from "../../../domain/page.ts";
import { CHECKPOINT_FILES, FULL_INDEX_FILE } from "../../../domain/runs/checkpoint.ts";
import { sum } from "../../../domain/statistics/moments.ts";
import type { ArtifactStore } from "../../../ports/artifact-store.ts";
import type {
  AddArchiveEntry,
  BackupArchive,
  DatabaseSnapshot,
  DatabaseToBackUp,
  VectorDump,
} from "../../../ports/backup.ts";
import { ARTIFACTS, encodePart, type OnBackupProgress, partName, TABLES, VECTORS } from "./archive-format.ts";

const ATTEMPTS = 3;
/** A pruned resumable checkpoint gets more retries: it is common, and is noticed before the slow copying starts. */
const EARLY_ATTEMPTS = 20;
const RUN_FOLDER = /^runs\/[a-z]\d{3,}(?=\/)/;

export interface BackupSources {
  readonly version: string;
  readonly database: DatabaseToBackUp;
  readonly artifacts: ArtifactStore;
  readonly vectors: VectorDump;
}

/** A summary of what a backup holds. */
export interface BackupContents extends BackupManifest {
  readonly files: number;
}

export interface BackupResult extends BackupContents {
  readonly bytes: number;
  readonly warnings: readonly string[];
}

class DeletedDuringBackupError extends TunesmithError {
  constructor(
    folder: string,
    readonly attempts = ATTEMPTS,
  ) {
    super("conflict", `Things keep being deleted while they are copied, the latest being ${folder}. Try again later.`);
  }
}

/**
 * Copies a snapshot of the database, and then the files. A file is written before the row that names it and deleted
 * after that row, so every row's files are present unless a deletion came in between. In that case the backup restarts.
 */
export async function backUp(
  sources: BackupSources,
  archive: BackupArchive,
  onStep: OnBackupProgress,
): Promise<BackupResult> {
  for (let attempt = 1; ; attempt++) {
    try {
      const { size, result } = await archive.write((add) => copy(sources, add, onStep));
      return { ...result, bytes: size };
    } catch (error) {
      if (!(error instanceof DeletedDuringBackupError) || attempt >= error.attempts) throw error;
    }
  }
}

async function copy(
  sources: BackupSources,
  add: AddArchiveEntry,
  onStep: OnBackupProgress,
): Promise<Omit<BackupResult, "bytes">> {
  const { version, database, artifacts, vectors } = sources;
  const created_at = new Date().toISOString();
  const early = new Set<string>();
  const { migrations, counts, folders } = await database.snapshot(async (snapshot) => {
    // Copy resumable checkpoints first. A run's next save prunes them, which would restart every slow backup.
    for (const folder of snapshot.folders.resumable) {
      for (const key of [...CHECKPOINT_FILES, FULL_INDEX_FILE].map((file) => `${folder}/${file}`)) {
        if (await copyFile(artifacts, key, add)) early.add(key);
      }
      if (!early.has(`${folder}/${FULL_INDEX_FILE}`)) continue;
      for (const key of await copyFiles(artifacts, folder, (each) => !early.has(each), add, onStep)) early.add(key);
    }
    await copyRows(snapshot, add, onStep);
    return snapshot;
  });
  for (const folder of folders.resumable) {
    // An adapter's files are known. Any other checkpoint was copied whole if it has not been pruned since.
    if (CHECKPOINT_FILES.every((file) => early.has(`${folder}/${file}`))) continue;
    if (!(await database.folders()).resumable.includes(folder))
      throw new DeletedDuringBackupError(folder, EARLY_ATTEMPTS);
  }
  const collections = await copyVectors(vectors, add, onStep);
  const runFolders = new Set(folders.runs);
  const isLeft = (key: string): boolean => belongsToSnapshot(key, runFolders) && !early.has(key);
  const keys = [...early, ...(await copyFiles(artifacts, "", isLeft, add, onStep))];

  const now = await database.folders();
  const left = new Set([...now.runs, ...now.checkpoints, ...folders.resumable]);
  const gone = [...folders.runs, ...folders.checkpoints].find((folder) => !left.has(folder));
  if (gone) throw new DeletedDuringBackupError(gone);

  const manifest: BackupManifest = {
    format: BACKUP_FORMAT,
    tunesmith: version,
    created_at,
    migrations,
    rows: counts,
    collections,
  };
  await add(MANIFEST, Buffer.from(JSON.stringify(manifest, null, 2)));
  return { ...manifest, files: keys.length, warnings: missingCheckpoints(folders.checkpoints, keys) };
}

async function copyRows(snapshot: DatabaseSnapshot, add: AddArchiveEntry, onStep: OnBackupProgress): Promise<void> {
  const total = sum(Object.values(snapshot.counts));
  let [parts, done] = [0, 0];
  for await (const part of snapshot.rows()) {
    await add(partName(TABLES, ++parts, part.table), encodePart(part));
    done += part.rows.length;
    onStep({ stage: "copying rows", done, total });
  }
}

async function copyVectors(dump: VectorDump, add: AddArchiveEntry, onStep: OnBackupProgress): Promise<string[]> {
  const copied = new Map<string, number>();
  let parts = 0;
  for (const part of dump()) {
    const { name, documents: total } = part.collection;
    await add(partName(VECTORS, ++parts, name), encodePart(part));
    const done = (copied.get(name) ?? 0) + part.documents.length;
    copied.set(name, done);
    onStep({ stage: "copying vectors", done, total });
  }
  return [...copied.keys()];
}

/**
 * False for the files of runs that were created after the snapshot. A restored service reuses those run ids, and the
 * new runs would mistake the files for their own.
 */
function belongsToSnapshot(key: string, runFolders: ReadonlySet<string>): boolean {
  const folder = RUN_FOLDER.exec(key)?.[0];
  return folder === undefined || runFolders.has(folder);
}

async function copyFiles(
  artifacts: ArtifactStore,
  folder: string,
  isWanted: (key: string) => boolean,
  add: AddArchiveEntry,
  onStep: OnBackupProgress,
): Promise<string[]> {
  const files = (await collect(artifacts.list(folder))).filter(
    // Skip server keys: a shared artifact mount may also hold the nodes' data folders.
    ({ key }) => isWanted(key) && posix.basename(key) !== KEY_FILE,
  );
  const total = sum(files.map(({ bytes }) => bytes));
  const keys: string[] = [];
  let done = 0;
  for (const { key, bytes } of files) {
    onStep({ stage: "copying files", done, total });
    done += bytes;
    if (await copyFile(artifacts, key, add)) keys.push(key);
  }
  if (total > 0) onStep({ stage: "copying files", done, total });
  return keys;
}

/** Returns false if the file no longer exists, which is normal for a run's temporary files. */
async function copyFile(artifacts: ArtifactStore, key: string, add: AddArchiveEntry): Promise<boolean> {
  const content = await orUndefined(artifacts.read(key), "not_found");
  if (content) await add(ARTIFACTS + key, content);
  return content !== undefined;
}

function missingCheckpoints(checkpoints: readonly string[], keys: readonly string[]): string[] {
  const copied = new Set(keys.map((key) => posix.dirname(key)));
  const missing = checkpoints.filter((folder) => !copied.has(folder));
  if (missing.length === 0) return [];
  return [
    `${missing.length} of ${checkpoints.length} checkpoints, such as ${missing[0]}, have no files in the artifact ` +
      "store, so the backup lacks them. Check that `artifacts` in the config is what the service uses.",
  ];
}
