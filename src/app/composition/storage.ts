import type { Container, ServiceIdentifier } from "inversify";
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
import type { Tracker } from "../../ports/tracker.ts";
import { TOKENS } from "../tokens.ts";
import type { CustomAdapters } from "./custom-adapters.ts";
import { artifactFolder, openArtifacts, openVectors } from "./file-stores.ts";

const DATABASE: ServiceIdentifier<Database> = Symbol("Database");

/** Binds the stores, which are in the data folder or on the servers that the config names. */
export async function bindStorage(container: Container, custom: CustomAdapters, dataDir: string): Promise<void> {
  const { config, ports } = custom;
  // The artifact store is opened first, since it needs no closing if the database then fails to open.
  if (!ports.artifacts) container.bind(TOKENS.artifacts).toConstantValue(await openArtifacts(config, dataDir));
  const db = await openDatabase(config, dataDir);
  try {
    await refuseIfRestoring(db);
    await bindCoordination(container, custom, db);
  } catch (error) {
    await db.destroy();
    throw error;
  }
  container
    .bind(DATABASE)
    .toConstantValue(db)
    .onDeactivation(() => db.destroy());
  // The container closes only what it has handed out.
  container.get(DATABASE);
  container.bind(TOKENS.runStore).toConstantValue(new SqlRunStore(db));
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
async function bindCoordination(container: Container, { config, ports }: CustomAdapters, db: Database): Promise<void> {
  const { database, env, runs } = config;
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
  if (!ports.queue)
    container.bind(TOKENS.queue).toConstantValue(await BullmqQueue.open(settings, container.get(TOKENS.logger)));
  container.bind(TOKENS.shardStore).toConstantValue(new SqlShardStore(db));
  container.bind(TOKENS.rateLedger).toConstantValue(new SqlRateLedger(db));
}

/** Binds the metric trackers. The artifact store and the queue must be bound already. */
export function bindTrackers(container: Container, custom: CustomAdapters, dataDir: string): void {
  const { config, ports } = custom;
  const folder = artifactFolder(config, dataDir);
  const bucket = config.artifacts.type === "s3" || ports.artifacts ? container.get(TOKENS.artifacts) : undefined;
  // Metrics can be appended only to a local file that no other process writes.
  const appends = !bucket && !container.get(TOKENS.queue).isShared;
  if (!ports.jsonlTracker)
    container.bind(TOKENS.jsonlTracker).toConstantValue(appends ? new JsonlTracker(folder) : undefined);
  const trackers = new Map<string, Tracker>();
  for (const each of config.trackers) {
    if (each.type === "mlflow") trackers.set(each.type, new MlflowTracker(each, config.env));
    if (each.type === "tensorboard") trackers.set(each.type, new TensorboardTracker(folder, bucket));
  }
  container.bind(TOKENS.trackers).toConstantValue(new Map([...trackers, ...custom.trackers]));
}
