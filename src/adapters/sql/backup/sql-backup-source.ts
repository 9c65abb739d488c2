import { TunesmithError } from "../../../domain/errors.ts";
import { type Checkpoint, resumableCheckpoints } from "../../../domain/runs/checkpoint.ts";
import type { ArtifactFolders, DatabaseSnapshot, DatabaseToBackUp } from "../../../ports/backup.ts";
import { appliedMigrations, isKnownSchema } from "../migrate.ts";
import { isSqlite } from "../queries.ts";
import { keptCheckpoints, keptRuns } from "../runs/kept-rows.ts";
import type { Database } from "../tables.ts";
import { countRows, layoutAfter, readRows } from "./backup-tables.ts";
import { refuseIfRestoring } from "./unfinished-restore.ts";

/** Reads a database for a backup without migrating it, so that a backup can be made before an upgrade. */
export class SqlBackupSource implements DatabaseToBackUp {
  constructor(private readonly db: Database) {}

  snapshot<T>(work: (snapshot: DatabaseSnapshot) => Promise<T>): Promise<T> {
    const transaction = this.db.transaction();
    // A SQLite transaction always sees a consistent snapshot. PostgreSQL needs "repeatable read" for that.
    return (isSqlite(this.db) ? transaction : transaction.setIsolationLevel("repeatable read")).execute(async (tx) => {
      const migrations = await appliedMigrations(tx);
      if (migrations.length === 0) {
        throw new TunesmithError("not_found", "tunesmith has stored nothing in this database. Check the config.");
      }
      if (!isKnownSchema(migrations)) {
        throw new TunesmithError("invalid_config", "A newer tunesmith wrote this database. Back it up with that one.");
      }
      await refuseIfRestoring(tx);
      const layout = await layoutAfter(migrations.at(-1));
      const counts = await countRows(tx, layout);
      return work({ migrations, counts, folders: await foldersIn(tx), rows: () => readRows(tx, layout) });
    });
  }

  folders(): Promise<ArtifactFolders> {
    return foldersIn(this.db);
  }
}

async function foldersIn(db: Database): Promise<ArtifactFolders> {
  const runs = await keptRuns(db).select(["id", "status", "spec"]).execute();
  const ofRuns = await keptCheckpoints(db).select(["run_id", "body"]).orderBy("position").execute();
  const ofSessions = await db.selectFrom("tinker_checkpoints").select("body").execute();
  const saved = new Map(runs.map(({ id }) => [id, [] as Checkpoint[]]));
  for (const { run_id, body } of ofRuns) saved.get(run_id)?.push(JSON.parse(body));
  const resumable = runs.flatMap(({ id, status, spec }) =>
    status === "succeeded"
      ? []
      : resumableCheckpoints(JSON.parse(spec), saved.get(id) ?? []).map(({ sampler_path }) => sampler_path),
  );
  const paths: string[] = [
    ...[...saved.values()].flat().map(({ sampler_path }) => sampler_path),
    ...ofSessions.map(({ body }) => JSON.parse(body).samplerPath),
  ];
  // Checkpoint paths outside runs/ are on a Tinker server, not in the artifact store.
  const local = (all: readonly string[]): string[] => [...new Set(all.filter((path) => path.startsWith("runs/")))];
  return { runs: runs.map(({ id }) => `runs/${id}`), checkpoints: local(paths), resumable: local(resumable) };
}
