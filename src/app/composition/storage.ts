import type { Container } from "inversify";
import { MemoryRateLedger } from "../../adapters/rates/memory-rate-ledger.ts";
import { refuseIfRestoring } from "../../adapters/sql/backup/unfinished-restore.ts";
import { SqlRateLedger } from "../../adapters/sql/calls/sql-rate-ledger.ts";
import { SqlReplyCache } from "../../adapters/sql/calls/sql-reply-cache.ts";
import { SqlUsageStore } from "../../adapters/sql/calls/sql-usage-store.ts";
import { databaseMutex } from "../../adapters/sql/database-mutex.ts";
import { SqlDatasetStore } from "../../adapters/sql/datasets/sql-dataset-store.ts";
import { SqlCustodian } from "../../adapters/sql/deletion/sql-custodian.ts";
import { openDatabase } from "../../adapters/sql/open-database.ts";
import { SqlPartStore } from "../../adapters/sql/runs/sql-part-store.ts";
import { SqlRunStore } from "../../adapters/sql/runs/sql-run-store.ts";
import { SqlKeyStore } from "../../adapters/sql/sql-key-store.ts";
import { SqlLeaderboardStore } from "../../adapters/sql/sql-leaderboard-store.ts";
import { SqlTinkerStore } from "../../adapters/sql/sql-tinker-store.ts";
import { JsonlTracker } from "../../adapters/trackers/jsonl-tracker.ts";
import { MlflowTracker } from "../../adapters/trackers/mlflow-tracker.ts";
import { TensorboardTracker } from "../../adapters/trackers/tensorboard-tracker.ts";
import type { Config } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";
import { artifactFolder, openArtifacts } from "./artifacts.ts";
import { openQueue } from "./queue.ts";
import { openVectors } from "./vectors.ts";

/** Where things are kept: in the data folder, or on the servers that the config names. */
export async function bindStorage(container: Container, config: Config, dataDir: string): Promise<void> {
  // First, since it has nothing to close if the database then fails.
  container.bind(TOKENS.artifacts).toConstantValue(await openArtifacts(config, dataDir));
  const db = await openDatabase(config, dataDir);
  await refuseIfRestoring(db).catch(async (error: unknown) => {
    await db.destroy();
    throw error;
  });
  const artifacts = artifactFolder(config, dataDir);
  container
    .bind(TOKENS.runStore)
    .toDynamicValue(() => new SqlRunStore(db))
    .onDeactivation(() => db.destroy());
  container
    .bind(TOKENS.partStore)
    .toConstantValue(config.database.type === "postgres" ? new SqlPartStore(db) : undefined);
  container.bind(TOKENS.tinkerStore).toConstantValue(new SqlTinkerStore(db));
  container.bind(TOKENS.keyStore).toConstantValue(new SqlKeyStore(db));
  container.bind(TOKENS.leaderboardStore).toConstantValue(new SqlLeaderboardStore(db));
  container.bind(TOKENS.replyCache).toConstantValue(new SqlReplyCache(db));
  container.bind(TOKENS.usageStore).toConstantValue(new SqlUsageStore(db));
  container
    .bind(TOKENS.rateLedger)
    .toDynamicValue((context) =>
      config.database.type === "postgres" ? new SqlRateLedger(db) : new MemoryRateLedger(context.get(TOKENS.clock)),
    );
  container.bind(TOKENS.custodian).toConstantValue(new SqlCustodian(db));
  container.bind(TOKENS.datasetStore).toConstantValue(new SqlDatasetStore(db));
  container
    .bind(TOKENS.vectorStore)
    .toDynamicValue(() => openVectors(config, dataDir))
    .onDeactivation((store) => store.close());
  container.bind(TOKENS.collectionsMutex).toConstantValue(databaseMutex(db, "collections"));
  const bucket = config.artifacts.type === "s3" ? container.get(TOKENS.artifacts) : undefined;
  // Appending needs a file that only one process writes.
  const appends = !bucket && config.database.type !== "postgres";
  container.bind(TOKENS.tracker).toConstantValue(appends ? new JsonlTracker(artifacts) : undefined);
  const trackers = config.trackers.map((each) => {
    const tracker =
      each.type === "mlflow" ? new MlflowTracker(each, config.env) : new TensorboardTracker(artifacts, bucket);
    return [each.type, tracker] as const;
  });
  container.bind(TOKENS.trackers).toConstantValue(new Map(trackers));
  container.bind(TOKENS.queue).toConstantValue(await openQueue(config, container.get(TOKENS.logger)));
}
