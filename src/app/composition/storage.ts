import type { Container } from "inversify";
import { refuseIfRestoring } from "../../adapters/sql/backup/unfinished-restore.ts";
import { SqlReplyCache } from "../../adapters/sql/calls/sql-reply-cache.ts";
import { SqlUsageStore } from "../../adapters/sql/calls/sql-usage-store.ts";
import { databaseMutex } from "../../adapters/sql/database-mutex.ts";
import { SqlCustodian } from "../../adapters/sql/deletion/sql-custodian.ts";
import { openDatabase } from "../../adapters/sql/open-database.ts";
import { SqlRunStore } from "../../adapters/sql/runs/sql-run-store.ts";
import { SqlDatasetStore } from "../../adapters/sql/stores/sql-dataset-store.ts";
import { SqlKeyStore } from "../../adapters/sql/stores/sql-key-store.ts";
import { SqlLeaderboardStore } from "../../adapters/sql/stores/sql-leaderboard-store.ts";
import { SqlTinkerStore } from "../../adapters/sql/stores/sql-tinker-store.ts";
import type { Config } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";
import { openArtifacts } from "./artifacts.ts";
import { bindCoordination } from "./coordination.ts";
import { openVectors } from "./vectors.ts";

/** Where things are kept: in the data folder, or on the servers that the config names. */
export async function bindStorage(container: Container, config: Config, dataDir: string): Promise<void> {
  // First, since it has nothing to close if the database then fails.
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
  container.bind(TOKENS.replyCache).toConstantValue(new SqlReplyCache(db));
  container.bind(TOKENS.usageStore).toConstantValue(new SqlUsageStore(db));
  container.bind(TOKENS.custodian).toConstantValue(new SqlCustodian(db));
  container.bind(TOKENS.datasetStore).toConstantValue(new SqlDatasetStore(db));
  container
    .bind(TOKENS.vectorStore)
    .toDynamicValue(() => openVectors(config, dataDir))
    .onDeactivation((store) => store.close());
  container.bind(TOKENS.collectionsMutex).toConstantValue(databaseMutex(db, "collections"));
}
