import type { JobHandler, JobQueue } from "../../ports/job-queue.ts";

export class InProcessQueue implements JobQueue {
  readonly isShared = false;
  private readonly waiting = new Set<string>();
  private readonly active = new Map<string, { controller: AbortController; over: Promise<void> }>();
  private handler: JobHandler | undefined;

  constructor(private readonly concurrency: number) {}

  async add(id: string): Promise<void> {
    this.waiting.add(id);
    this.startWaiting();
  }

  async cancel(id: string): Promise<void> {
    this.waiting.delete(id);
    this.active.get(id)?.controller.abort();
  }

  async pending(): Promise<Set<string>> {
    return new Set([...this.waiting, ...this.active.keys()]);
  }

  async isAttended(): Promise<boolean> {
    return this.handler !== undefined;
  }

  async work(handler: JobHandler): Promise<void> {
    this.handler = handler;
    this.startWaiting();
  }

  async drain(): Promise<void> {
    this.handler = undefined;
    await Promise.all(Array.from(this.active.values(), (job) => job.over));
  }

  close(): Promise<void> {
    for (const job of this.active.values()) job.controller.abort();
    return this.drain();
  }

  private startWaiting(): void {
    for (const id of this.waiting) {
      if (!this.handler || this.active.size >= this.concurrency) return;
      if (this.active.has(id)) continue;
      this.waiting.delete(id);
      const controller = new AbortController();
      const over = this.handler(id, controller.signal).finally(() => {
        this.active.delete(id);
        this.startWaiting();
      });
      this.active.set(id, { controller, over });
    }
  }
}
