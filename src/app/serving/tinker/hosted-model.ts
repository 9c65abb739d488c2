import { hasCode, messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { TinkerRun } from "../../../domain/serving/tinker-records.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { Trainer } from "../../../ports/trainer.ts";
import { Turns } from "./turns.ts";

export interface OpenModel {
  readonly run: TinkerRun;
  readonly trainer: Trainer;
  /** Aborted when the model is released. */
  readonly signal: AbortSignal;
}

/** A client's adapter in the engine. Its creation is turn 0, and every request on it takes the turn of its seq_id. */
export class HostedModel {
  private readonly turns: Turns;
  private readonly life = new AbortController();
  private opened: OpenModel | undefined;

  constructor(clock: Clock) {
    this.turns = new Turns(clock, (reason) => void this.release(reason));
  }

  /** Puts a trainer in place, as turn 0, or in place of the last one. */
  open(turn: number, make: (signal: AbortSignal) => Promise<Omit<OpenModel, "signal">>): Promise<void> {
    const { signal } = this.life;
    return this.guarded(turn, async () => {
      const made = await make(signal);
      const unwanted = signal.aborted ? made : this.opened;
      if (!signal.aborted) this.opened = { ...made, signal };
      await unwanted?.trainer.close();
      signal.throwIfAborted();
    });
  }

  use<T>(turn: number, work: (model: OpenModel) => Promise<T>): Promise<T> {
    return this.guarded(turn, () => {
      if (this.opened) return work(this.opened);
      throw new TunesmithError("invalid_request", "seq_id counts from 1.");
    });
  }

  /** Every request that has not finished, and every later one, fails with `reason`. */
  async release(reason: Error): Promise<void> {
    const { opened } = this;
    this.opened = undefined;
    this.turns.end(reason);
    this.life.abort(reason);
    await opened?.trainer.close();
  }

  /** A refusal leaves the adapter as it was. After any other failure its state is unknown, so it is given up. */
  private guarded<T>(turn: number, work: () => Promise<T>): Promise<T> {
    return this.turns.take(turn, async () => {
      try {
        return await work();
      } catch (error) {
        if (!this.opened || !isRefusal(error)) await this.release(lost(error));
        throw error;
      }
    });
  }
}

function isRefusal(error: unknown): boolean {
  return (["invalid_request", "not_found", "conflict"] as const).some((code) => hasCode(error, code));
}

function lost(cause: unknown): TunesmithError {
  const code = cause instanceof TunesmithError ? cause.code : "backend_crashed";
  return new TunesmithError(code, `This model was lost to an earlier failure: ${messageOf(cause)}`, { cause });
}
