import { setMaxListeners } from "node:events";
import { hasCode } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { Lease, PartError } from "../../../ports/part-store.ts";
import { groupCommit } from "../../concurrency/group-commit.ts";
import type { Part } from "./hand.ts";

/** Far more often than a lease needs: a renewal also reports progress, and learns of a cancel. */
const RENEW_MS = 1000;

/** Keeps a part's lease alive, and gathers its outputs. */
export class HeldPart implements Part<unknown> {
  readonly stage: number;
  readonly items: readonly unknown[];
  readonly signal: AbortSignal;
  readonly addSample: Part<unknown>["addSample"];
  readonly keepReply: Part<unknown>["keepReply"];
  private readonly over = new AbortController();
  private readonly outputs: unknown[] = [];
  private done = 0;
  private stopRenewing = (): void => {};

  constructor(
    private readonly lease: Lease,
    private readonly terms: { readonly clock: Clock; readonly leaseMs: number },
    signal: AbortSignal,
  ) {
    this.stage = lease.stage;
    this.items = lease.items;
    this.signal = AbortSignal.any([signal, this.over.signal]);
    setMaxListeners(0, this.signal);
    this.addSample = groupCommit((samples) => this.watched(lease.addSamples(samples)));
    this.keepReply = groupCommit((replies) => this.watched(lease.keepReplies(replies)));
    this.renewSoon();
  }

  /** Finished, lost or let go. */
  get isOver(): boolean {
    return this.over.signal.aborted;
  }

  /** The last output finishes the part. */
  async record(index: number, output: unknown): Promise<void> {
    this.outputs[index] = output;
    if (++this.done < this.items.length) return;
    await this.watched(this.lease.finish(this.outputs));
    this.end();
  }

  /** For another worker to take, or with an error, to end the run. If the store does not hear, the lease lapses. */
  async letGo(error?: PartError): Promise<void> {
    this.end();
    await (error ? this.lease.fail(error) : this.lease.renew(0, this.done)).catch(() => {});
  }

  private end(): void {
    this.over.abort();
    this.stopRenewing();
  }

  private renewSoon(): void {
    const { clock, leaseMs } = this.terms;
    this.stopRenewing = clock.after(Math.min(RENEW_MS, leaseMs / 3), async () => {
      // A store that is away may be back before the lease lapses.
      await this.watched(this.lease.renew(clock.now() + leaseMs, this.done)).catch(() => {});
      if (!this.isOver) this.renewSoon();
    });
  }

  private async watched(write: Promise<void>): Promise<void> {
    try {
      await write;
    } catch (error) {
      if (hasCode(error, "conflict")) this.end();
      throw error;
    }
  }
}
