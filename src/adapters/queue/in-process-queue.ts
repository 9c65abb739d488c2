import type { JobHandler, JobOptions, JobQueue } from "../../ports/job-queue.ts";

export class InProcessQueue implements JobQueue {
  readonly isShared = false;
  private readonly waiting = new Set<string>();
  private readonly waitingToHelp = new Set<string>();
  private readonly active = new Map<string, { controller: AbortController; over: Promise<void> }>();
  private handler: JobHandler | undefined;

  constructor(private readonly concurrency: number) {}

  async add(id: string, { helping }: JobOptions = {}): Promise<void> {
    (helping ? this.waitingToHelp : this.waiting).add(id);
    this.startWaiting();
  }

  async cancel(id: string): Promise<void> {
    this.forget(id);
    this.active.get(id)?.controller.abort();
  }

  async pending(): Promise<Set<string>> {
    return new Set([...this.waiting, ...this.waitingToHelp, ...this.active.keys()]);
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

  private forget(id: string): void {
    this.waiting.delete(id);
    this.waitingToHelp.delete(id);
  }

  private startWaiting(): void {
    for (const id of [...this.waiting, ...this.waitingToHelp]) {
      if (!this.handler || this.active.size >= this.concurrency) return;
      if (this.active.has(id)) continue;
      this.forget(id);
      const controller = new AbortController();
      const over = this.handler(id, controller.signal).finally(() => {
        this.active.delete(id);
        this.startWaiting();
      });
      this.active.set(id, { controller, over });
    }
  }
}
