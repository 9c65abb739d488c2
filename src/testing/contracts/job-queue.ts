import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import type { JobQueue } from "../../ports/job-queue.ts";

/** Each job runs until it is aborted, or the test calls `finish`. */
export function recordingHandler() {
  const log: string[] = [];
  const finishers = new Map<string, () => void>();
  const handler = async (id: string, signal: AbortSignal) => {
    log.push(`start ${id}`);
    await Promise.race([once(signal, "abort"), new Promise<void>((resolve) => finishers.set(id, resolve))]);
    log.push(`${signal.aborted ? "abort" : "end"} ${id}`);
  };
  const finish = (id: string) => finishers.get(id)?.();
  const logged = (...lines: string[]): Promise<void> => expect.poll(() => log, { interval: 5 }).toEqual(lines);
  return { handler, log, finish, logged };
}

export function jobQueueContract(open: (concurrency: number) => JobQueue | Promise<JobQueue>): void {
  async function idle(concurrency: number) {
    const queue = await open(concurrency);
    onTestFinished(() => queue.close());
    const { handler, ...seen } = recordingHandler();
    return { queue, work: () => queue.work(handler), ...seen };
  }

  test("jobs wait their turn, and repeated or cancelled ones are dropped", async () => {
    const { queue, work, log, logged } = await idle(1);
    for (const id of ["a", "a", "b", "c"]) await queue.add(id);
    expect(await queue.isAttended()).toBe(false);
    await work();
    await logged("start a");
    expect(await queue.isAttended()).toBe(true);
    expect(await queue.pending()).toEqual(new Set(["a", "b", "c"]));
    for (const id of ["b", "unknown", "a"]) await queue.cancel(id);
    await logged("start a", "abort a", "start c");
    expect(await queue.pending()).toEqual(new Set(["c"]));
    await queue.close();
    expect(log).toEqual(["start a", "abort a", "start c", "abort c"]);
  });

  test("a handler is asked to stop once, and is not aborted by it", async () => {
    const { queue } = await idle(1);
    const handled: { signal: AbortSignal; askedToStop: AbortSignal }[] = [];
    await queue.work(async (_id, signal, askedToStop) => {
      handled.push({ signal, askedToStop });
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
    });
    for (const id of ["a", "b"]) await queue.add(id);
    await expect.poll(() => handled, { timeout: 10_000 }).toHaveLength(1);
    const answers = [];
    for (const id of ["b", "unknown", "a", "a"]) answers.push(await queue.askToStop(id));
    expect(answers).toEqual([false, false, true, false]);
    await expect.poll(() => handled[0]?.askedToStop.aborted, { timeout: 10_000 }).toBe(true);
    expect(handled[0]?.signal.aborted).toBe(false);
    await queue.close();
  });

  test("a job added while it winds down starts again afterwards", async () => {
    const { queue, work, logged } = await idle(2);
    await work();
    await queue.add("a");
    await logged("start a");
    await queue.cancel("a");
    await queue.add("a");
    await logged("start a", "abort a", "start a");
  });

  test("a job added while it is handled is handled once more, and never twice at once", async () => {
    const { queue, work, finish, logged } = await idle(3);
    await work();
    await queue.add("a");
    await logged("start a");
    for (const id of ["a", "a", "b"]) await queue.add(id);
    await logged("start a", "start b");
    finish("a");
    await logged("start a", "start b", "end a", "start a");
    finish("a");
    await expect.poll(() => queue.pending(), { interval: 5 }).toEqual(new Set(["b"]));
  });

  test("draining lets a handler finish, and starts no other", async () => {
    const { queue, work, finish, log, logged } = await idle(1);
    for (const id of ["a", "b"]) await queue.add(id);
    await work();
    await logged("start a");
    const drained = queue.drain();
    finish("a");
    await drained;
    expect(log).toEqual(["start a", "end a"]);
    expect(await queue.pending()).toContain("b");
  });
}
