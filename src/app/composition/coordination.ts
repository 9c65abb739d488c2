import type { Container } from "inversify";
import { MemoryRateLedger } from "../../adapters/memory-rate-ledger.ts";
import { InProcessQueue } from "../../adapters/queue/in-process-queue.ts";
import { SqlRateLedger } from "../../adapters/sql/calls/sql-rate-ledger.ts";
import { postgresUrl } from "../../adapters/sql/open-database.ts";
import { SqlShardStore } from "../../adapters/sql/runs/sql-shard-store.ts";
import type { Database } from "../../adapters/sql/tables.ts";
import type { Config } from "../config/config.ts";
import { TOKENS } from "../tokens.ts";

/** How work is shared out: within this process beside the embedded database, and among all nodes through PostgreSQL. */
export async function bindCoordination(
  container: Container,
  { database, env, runs }: Config,
  db: Database,
): Promise<void> {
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
