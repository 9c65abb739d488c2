import { pino } from "pino";
import { describe, expect, onTestFinished, test } from "vitest";
import { BullmqQueue } from "../../src/adapters/queue/bullmq-queue.ts";
import { jobQueueContract, recordingHandler } from "../../src/testing/contracts/job-queue.ts";
import { postgresServer, query } from "./support/postgres-server.ts";
import { freshDatabase } from "./support/servers.ts";

const open = (url: string, concurrency = 1, leaseMs = 30_000) =>
  BullmqQueue.open({ url, concurrency, leaseMs }, pino({ level: "silent" }));

async function node(url: string, leaseMs?: number) {
  const queue = await open(url, 1, leaseMs);
  onTestFinished(() => queue.close());
  const { handler, ...seen } = recordingHandler();
  return { queue, work: () => queue.work(handler), ...seen };
}

describe("BullMQ on PostgreSQL", () => {
  jobQueueContract(async (concurrency) => open(await freshDatabase(), concurrency));

  test("a job that one process puts down goes to another, ahead of those that were waiting", async () => {
    const url = await freshDatabase();
    const [first, second] = await Promise.all([node(url), node(url)]);
    await first.work();
    for (const id of ["a", "b"]) await second.queue.add(id);
    await first.logged("start a");
    await first.queue.close();
    await second.work();
    await second.logged("start a");
  });

  test("a lost connection is logged without the driver's state", async () => {
    const url = await freshDatabase();
    const lines: string[] = [];
    const logger = pino({}, { write: (line) => void lines.push(line) });
    const queue = await BullmqQueue.open({ url, concurrency: 1, leaseMs: 30_000 }, logger);
    onTestFinished(() => queue.close());
    const { handler, logged } = recordingHandler();
    await queue.work(handler);
    await queue.add("a");
    await logged("start a");
    const others = "pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()";
    await query(url, `select pg_terminate_backend(pid) from ${others}`);
    await expect.poll(() => lines.join()).toContain("terminat");
    expect(lines.join()).not.toContain("secretKey");
  });

  test("an outage longer than the lease costs no worker its job", async () => {
    const server = await postgresServer();
    onTestFinished(server.stop);
    const leaseMs = 3000;
    const [busy, idle] = await Promise.all([node(server.url, leaseMs), node(server.url, leaseMs)]);
    await busy.work();
    await busy.queue.add("a");
    await busy.logged("start a");
    await idle.work();

    await server.restart(async () => {
      await expect(idle.queue.add("b")).rejects.toMatchObject({ code: "storage_unavailable" });
      await new Promise((resolve) => setTimeout(resolve, leaseMs));
    });
    await idle.queue.add("b");
    await idle.logged("start b");
    idle.finish("b");
    await expect.poll(() => idle.queue.pending()).toEqual(new Set(["a"]));
    expect([busy.log, idle.log]).toEqual([["start a"], ["start b", "end b"]]);
  });
});
