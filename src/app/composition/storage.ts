import type { Container } from "inversify";
import { MemoryRateLedger } from "../../adapters/memory-rate-ledger.ts";
import { InProcessQueue } from "../../adapters/queue/in-process-queue.ts";
import { refuseIfRestoring } from "../../adapters/sql/backup/unfinished-restore.ts";
import { SqlRateLedger } from "../../adapters/sql/calls/sql-rate-ledger.ts";
import { SqlReplyCache } from "../../adapters/sql/calls/sql-reply-cache.ts";
import { SqlUsageStore } from "../../adapters/sql/calls/sql-usage-store.ts";
import { databaseMutex } from "../../adapters/sql/database-mutex.ts";
import { SqlDeletionStore } from "../../adapters/sql/deletion/sql-deletion-store.ts";
import { openDatabase, postgresUrl } from "../../adapters/sql/open-database.ts";
import { SqlRunStore } from "../../adapters/sql/runs/sql-run-store.ts";
import { SqlShardStore } from "../../adapters/sql/runs/sql-shard-store.ts";
import { SqlChatStore } from "../../adapters/sql/stores/sql-chat-store.ts";
import { SqlDatasetStore } from "../../adapters/sql/stores/sql-dataset-store.ts";
import { SqlKeyStore } from "../../adapters/sql/stores/sql-key-store.ts";
import { SqlLeaderboardStore } from "../../adapters/sql/stores/sql-leaderboard-store.ts";
import { SqlTinkerStore } from "../../adapters/sql/stores/sql-tinker-store.ts";
import type { Database } from "../../adapters/sql/tables.ts";
import { JsonlTracker } from "../../adapters/trackers/jsonl-tracker.ts";
import { MlflowTracker } from "../../adapters/trackers/mlflow-tracker.ts";
import { TensorboardTracker } from "../../adapters/trackers/tensorboard-tracker.ts";
import type { Config } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";
import { artifactFolder, openArtifacts, openVectors } from "./file-stores.ts";

/** Binds the stores, which are in the data folder or on the servers that the config names. */
export async function bindStorage(container: Container, config: Config, dataDir: string): Promise<void> {
  // The artifact store is opened first, since it needs no closing if the database then fails to open.
  container.bind(TOKENS.artifacts).toConstantValue(await openArtifacts(config, dataDir));
  const db = await openDatabase(config, dataDir);
  try {
    await refuseIfRestoring(db);
    await bindCoordination(container, config, db);
  } catch (error) {
    await db.destroy();
    throw error;
  }
  container
    .bind(TOKENS.runStore)
    .toDynamicValue(() => new SqlRunStore(db))
    .onDeactivation(() => db.destroy());
  container.bind(TOKENS.tinkerStore).toConstantValue(new SqlTinkerStore(db));
  container.bind(TOKENS.keyStore).toConstantValue(new SqlKeyStore(db));
  container.bind(TOKENS.leaderboardStore).toConstantValue(new SqlLeaderboardStore(db));
  container.bind(TOKENS.chatStore).toConstantValue(new SqlChatStore(db));
  container.bind(TOKENS.replyCache).toConstantValue(new SqlReplyCache(db));
  container.bind(TOKENS.usageStore).toConstantValue(new SqlUsageStore(db));
  container.bind(TOKENS.deletionStore).toConstantValue(new SqlDeletionStore(db));
  container.bind(TOKENS.datasetStore).toConstantValue(new SqlDatasetStore(db));
  container
    .bind(TOKENS.vectorStore)
    .toDynamicValue(() => openVectors(config, dataDir))
    .onDeactivation((store) => store.close());
  container.bind(TOKENS.collectionsMutex).toConstantValue(databaseMutex(db, "collections"));
}

/**
 * Binds the job queue, shard store and rate ledger: in memory for the embedded database, and in PostgreSQL for a team.
 */
async function bindCoordination(container: Container, { database, env, runs }: Config, db: Database): Promise<void> {
  if (database.type !== "postgres") {
    container.bind(TOKENS.queue).toConstantValue(new InProcessQueue(runs.concurrency));
    container.bind(TOKENS.shardStore).toConstantValue(undefined);
    container.bind(TOKENS.rateLedger).toDynamicValue((context) => new MemoryRateLedger(context.get(TOKENS.clock)));
    return;
  }
  const { BullmqQueue } = await import("../../adapters/queue/bullmq-queue.ts");
  const settings = {
    url: postgresUrl(database, env),
    concurrency: runs.concurrency,
    leaseMs: runs.lease_seconds * 1000,
  };
  container.bind(TOKENS.queue).toConstantValue(await BullmqQueue.open(settings, container.get(TOKENS.logger)));
  container.bind(TOKENS.shardStore).toConstantValue(new SqlShardStore(db));
  container.bind(TOKENS.rateLedger).toConstantValue(new SqlRateLedger(db));
}

/** Binds the metric trackers. The artifact store and the queue must be bound already. */
export function bindTrackers(container: Container, config: Config, dataDir: string): void {
  const folder = artifactFolder(config, dataDir);
  const bucket = config.artifacts.type === "s3" ? container.get(TOKENS.artifacts) : undefined;
  // Metrics can be appended only to a local file that no other process writes.
  const appends = !bucket && !container.get(TOKENS.queue).isShared;
  container.bind(TOKENS.jsonlTracker).toConstantValue(appends ? new JsonlTracker(folder) : undefined);
  const trackers = config.trackers.map((each) => {
    const tracker =
      each.type === "mlflow" ? new MlflowTracker(each, config.env) : new TensorboardTracker(folder, bucket);
    return [each.type, tracker] as const;
  });
  container.bind(TOKENS.trackers).toConstantValue(new Map(trackers));
}
