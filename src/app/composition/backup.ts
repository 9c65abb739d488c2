import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { TarArchive } from "../../adapters/formats/tar-archive.ts";
import { SqlBackupSource } from "../../adapters/sql/backup/sql-backup-source.ts";
import { SqlRestoreTarget } from "../../adapters/sql/backup/sql-restore-target.ts";
import { lockFolder } from "../../adapters/sql/libsql/folder-lock.ts";
import { connectAlone } from "../../adapters/sql/open-database.ts";
import { makePrivateFolder } from "../../adapters/sql/private-folder.ts";
import { dumpVectors } from "../../adapters/vectors/libsql-vector-dump.ts";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { asDiskFull } from "../../domain/operations/storage/disk-full.ts";
import type { Config } from "../config/config.ts";
import type { OnBackupProgress } from "../operations/backup/archive-format.ts";
import { type BackupContents, type BackupResult, backUp } from "../operations/backup/back-up.ts";
import { checkBackup, restore } from "../operations/backup/restore.ts";
import { loadAdapter, VECTOR_STORE } from "./custom-adapters.ts";
import { openArtifacts, openVectors, vectorFile } from "./file-stores.ts";

const { version } = createRequire(import.meta.url)("../../../package.json");

/** Writes a backup. It only reads the storage, so it needs no lock, and a service may be running. */
export async function backUpTo(
  file: string,
  config: Config,
  dataDir: string,
  onStep: OnBackupProgress,
): Promise<BackupResult> {
  const db = await connectAlone(config, dataDir, "read");
  if (!db) throw new TunesmithError("not_found", `There is no database in ${dataDir} to back up. Check --data-dir.`);
  try {
    const sources = {
      version,
      database: new SqlBackupSource(db),
      artifacts: await openArtifacts(config, dataDir),
      vectors: () => dumpVectors(vectorFile(dataDir)),
    };
    return await backUp(sources, new TarArchive(file), onStep);
  } finally {
    await db.destroy();
  }
}

export async function restoreFrom(
  file: string,
  config: Config,
  dataDir: string,
  onStep: OnBackupProgress,
): Promise<BackupContents> {
  const backup = await checkBackup(new TarArchive(file), onStep);
  SqlRestoreTarget.checkSchema(backup.manifest.migrations);
  const artifacts = await openArtifacts(config, dataDir);
  await makePrivateFolder(dataDir).catch((cause: unknown) => {
    throw new TunesmithError(
      "invalid_config",
      `Cannot make ${dataDir} (${messageOf(cause)}). Pass another --data-dir.`,
    );
  });
  const custom =
    config.vectors.type === "custom"
      ? await loadAdapter("vectors", config.vectors, config.env, VECTOR_STORE)
      : undefined;
  const lock = lockFolder(dataDir);
  const vectors = custom?.adapter ?? openVectors(config, dataDir);
  const collectionsInTheWay = async (restored: readonly string[]): Promise<string[]> => {
    if (config.vectors.type === "libsql" && config.database.type === "libsql") {
      return existsSync(vectorFile(dataDir)) ? vectors.names() : [];
    }
    // Only the collections in the backup must be absent, since Chroma may hold others. With no vector store, this
    // throws.
    const found = await Promise.all(restored.map((name) => vectors.find(name)));
    return restored.filter((_, index) => found[index]);
  };
  let database: SqlRestoreTarget | undefined;
  try {
    database = new SqlRestoreTarget(await connectAlone(config, dataDir, "write"), join(dataDir, "restore.db"));
    return await restore(backup, { database, artifacts, vectors, collectionsInTheWay }, onStep);
  } catch (cause) {
    if (!asDiskFull(cause)) throw cause;
    throw new TunesmithError("disk_full", "The target's disk is full. Make room, then run the restore again.", {
      cause,
    });
  } finally {
    await Promise.allSettled([database?.close(), vectors.close()]);
    lock.release();
  }
}
