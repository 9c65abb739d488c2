import type { JobHandler, JobQueue } from "../../ports/job-queue.ts";

export class InProcessQueue implements JobQueue {
  readonly isShared = false;
  private readonly waiting = new Set<string>();
  private readonly active = new Map<
    string,
    { controller: AbortController; asked: AbortController; over: Promise<void> }
  >();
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

  async askToStop(id: string): Promise<boolean> {
    const asked = this.active.get(id)?.asked;
    if (!asked || asked.signal.aborted) return false;
    asked.abort();
    return true;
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
      const [controller, asked] = [new AbortController(), new AbortController()];
      const over = this.handler(id, controller.signal, asked.signal).finally(() => {
        this.active.delete(id);
        this.startWaiting();
      });
      this.active.set(id, { controller, asked, over });
    }
  }
}
