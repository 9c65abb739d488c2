import { once } from "node:events";
import { expect, test, vi } from "vitest";
import type { JobQueue } from "../../src/ports/job-queue.ts";

export function jobQueueContract(open: (concurrency: number) => JobQueue) {
  /** Its jobs run until they are aborted. */
  function working(concurrency: number) {
    const queue = open(concurrency);
    const log: string[] = [];
    queue.work(async (id, signal) => {
      log.push(`start ${id}`);
      await once(signal, "abort");
      log.push(`stop ${id}`);
    });
    return { queue, log };
  }

  test("jobs wait their turn, and repeated or cancelled ones are dropped", async () => {
    const { queue, log } = working(1);
    for (const id of ["a", "b", "c", "c"]) await queue.add(id);
    await queue.cancel("b");
    await queue.cancel("a");
    await vi.waitFor(() => expect(log).toContain("start c"));
    await queue.close();
    expect(log).toEqual(["start a", "stop a", "start c", "stop c"]);
  });

  test("a job added while it winds down starts again afterwards", async () => {
    const { queue, log } = working(2);
    await queue.add("a");
    await Promise.all([queue.cancel("a"), queue.add("a")]);
    await vi.waitFor(() => expect(log).toEqual(["start a", "stop a", "start a"]));
    await queue.close();
  });
}
