import { hasCode, messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { TinkerRun } from "../../../domain/serving/tinker-records.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { Trainer } from "../../../ports/trainer.ts";

/** The open trainer of a Tinker client's model, with the training run that it belongs to. */
export interface LoadedTrainer {
  readonly run: TinkerRun;
  readonly trainer: Trainer;
  /** Aborted when the model is released. */
  readonly signal: AbortSignal;
}

/**
 * A LoRA adapter that a Tinker client trains in the engine. Its requests run in seq_id order, and its creation is 0.
 */
export class HostedModel {
  private readonly queue: SequenceQueue;
  private readonly lifetime = new AbortController();
  private opened: LoadedTrainer | undefined;

  constructor(clock: Clock) {
    this.queue = new SequenceQueue(clock, (reason) => void this.release(reason));
  }

  /** Opens the model's first trainer, or replaces the current one, as the request with this seq_id. */
  open(seqId: number, make: (signal: AbortSignal) => Promise<Omit<LoadedTrainer, "signal">>): Promise<void> {
    const { signal } = this.lifetime;
    return this.runInOrder(seqId, async () => {
      const made = await make(signal);
      const unwanted = signal.aborted ? made : this.opened;
      if (!signal.aborted) this.opened = { ...made, signal };
      await unwanted?.trainer.close();
      signal.throwIfAborted();
    });
  }

  use<T>(seqId: number, work: (model: LoadedTrainer) => Promise<T>): Promise<T> {
    return this.runInOrder(seqId, () => {
      if (this.opened) return work(this.opened);
      throw new TunesmithError("invalid_request", "seq_id counts from 1.");
    });
  }

  /** Closes the trainer. Every unfinished request, and every later one, fails with `reason`. */
  async release(reason: Error): Promise<void> {
    const { opened } = this;
    this.opened = undefined;
    this.queue.end(reason);
    this.lifetime.abort(reason);
    await opened?.trainer.close();
  }

  /**
   * Runs a request in seq_id order. A rejected request leaves the adapter unchanged. After any other failure the
   * adapter's state is unknown, so the model is released.
   */
  private runInOrder<T>(seqId: number, work: () => Promise<T>): Promise<T> {
    return this.queue.run(seqId, async () => {
      try {
        return await work();
      } catch (error) {
        if (!this.opened || !isRefusal(error)) await this.release(modelLostError(error));
        throw error;
      }
    });
  }
}

function isRefusal(error: unknown): boolean {
  return hasCode(error, "invalid_request", "not_found", "conflict");
}

function modelLostError(cause: unknown): TunesmithError {
  const code = cause instanceof TunesmithError ? cause.code : "backend_crashed";
  return new TunesmithError(code, `This model was lost to an earlier failure: ${messageOf(cause)}`, { cause });
}

/** How long to wait for a missing seq_id, which is twice as long as Tinker's SDK keeps retrying a request. */
export const GAP_TIMEOUT_MS = 10 * 60_000;

interface QueuedRequest {
  readonly start: () => void;
  readonly refuse: (reason: unknown) => void;
}

/** Runs requests one at a time and once each, in order of seq_id from 0, whatever order they arrive in. */
export class SequenceQueue {
  private readonly waiting = new Map<number, QueuedRequest>();
  private next = 0;
  private busy = false;
  private ended: Error | undefined;
  private cancelGap: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onGap: (reason: Error) => void,
  ) {}

  async run<T>(seqId: number, work: () => Promise<T>): Promise<T> {
    if (this.ended) throw this.ended;
    if (seqId < this.next || this.waiting.has(seqId)) {
      throw new TunesmithError("invalid_request", `seq_id ${seqId} has been used, and its result is no longer kept.`);
    }
    await new Promise<void>((start, refuse) => {
      this.waiting.set(seqId, { start, refuse });
      this.advance();
    });
    try {
      return await work();
    } finally {
      this.busy = false;
      this.advance();
    }
  }

  /** Rejects the requests that have not started, and any that arrive later. */
  end(reason: Error): void {
    this.ended ??= reason;
    this.cancelGap?.();
    for (const { refuse } of this.waiting.values()) refuse(this.ended);
    this.waiting.clear();
  }

  private advance(): void {
    if (this.busy || this.waiting.size === 0) return;
    const waiter = this.waiting.get(this.next);
    if (!waiter) {
      const message = `The request with seq_id ${this.next} never arrived, so later ones cannot run. Load a checkpoint.`;
      this.cancelGap ??= this.clock.after(GAP_TIMEOUT_MS, () =>
        this.onGap(new TunesmithError("invalid_request", message)),
      );
      return;
    }
    this.cancelGap?.();
    this.cancelGap = undefined;
    this.waiting.delete(this.next++);
    this.busy = true;
    waiter.start();
  }
}
