import { randomUUID } from "node:crypto";
import { getOrCreate } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { RENEW_MS } from "../../../domain/models/calls/rates.ts";
import { toNanodollars } from "../../../domain/models/calls/usage.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { BudgetReservation, UsageStore } from "../../../ports/usage-store.ts";
import { abortable, WaitQueue } from "../../concurrency/waiting.ts";

/** How often a waiting reservation is tried again, since a call on another worker may free budget at any time. */
const POLL_MS = 250;

export interface RunBudget {
  readonly runId: string;
  /** The run's `max_cost`, in US dollars. */
  readonly maxCost: number;
}

/** Replaces the reserved amount with what the call was really charged. */
export type ActualCostRecorder = (charged: number) => Promise<void>;

/** One run's calls in this process. Only the call at the front of the queue asks the store for budget. */
interface ReservationQueue {
  readonly line: WaitQueue;
  calls: number;
  reserving: boolean;
  settlements: number;
  wake?: () => void;
}

/**
 * Enforces each run's `max_cost`. The most that a call can cost is reserved in the store before the call is sent, so
 * the cap holds for concurrent calls on any worker, and through a crash before a call is recorded. Amounts are in
 * nanodollars.
 */
export class Budgets {
  /** A queue for each run that has calls in progress, by run id. */
  private readonly queues = new Map<string, ReservationQueue>();

  constructor(
    private readonly store: UsageStore,
    private readonly clock: Clock,
  ) {}

  async reserve(
    { runId, maxCost }: RunBudget,
    amount: number,
    signal: AbortSignal | undefined,
  ): Promise<ActualCostRecorder> {
    const queue = getOrCreate(this.queues, runId, newQueue);
    const reservation = { id: randomUUID(), runId, amount };
    const leave = (): void => {
      if (--queue.calls === 0) this.queues.delete(runId);
    };
    queue.calls++;
    try {
      await oneAtATime(queue, signal, () => this.untilReserved(queue, reservation, maxCost, signal));
    } catch (error) {
      leave();
      throw error;
    }
    const stopRenewing = this.keepRenewed(reservation);
    return async (charged) => {
      stopRenewing();
      try {
        await this.store.settle(reservation, charged);
      } finally {
        queue.settlements++;
        queue.wake?.();
        leave();
      }
    };
  }

  /**
   * Calls usually cost far less than they reserve, so a call that does not fit waits for the others to settle, and
   * fails only when none is left.
   */
  private async untilReserved(
    queue: ReservationQueue,
    reservation: BudgetReservation,
    maxCost: number,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    for (;;) {
      const before = queue.settlements;
      const answer = await this.store.reserve(reservation, toNanodollars(maxCost));
      if (answer === "reserved") return;
      if (answer === "spent") throw budgetExceeded({ runId: reservation.runId, maxCost });
      if (queue.settlements > before) continue;
      await abortable(signal, (wake) => {
        const stopTimer = this.clock.after(POLL_MS, wake);
        queue.wake = () => {
          stopTimer();
          wake();
        };
        return stopTimer;
      });
    }
  }

  private keepRenewed(reservation: BudgetReservation): () => void {
    const renewLater = (): (() => void) =>
      this.clock.after(RENEW_MS, () => {
        stop = renewLater();
        // A failed renewal cannot break the cap. At worst, other calls stop waiting for this call's refund.
        this.store.renew(reservation).catch(() => {});
      });
    let stop = renewLater();
    return () => stop();
  }
}

function newQueue(): ReservationQueue {
  return { line: new WaitQueue(), calls: 0, reserving: false, settlements: 0 };
}

async function oneAtATime(
  queue: ReservationQueue,
  signal: AbortSignal | undefined,
  reserve: () => Promise<void>,
): Promise<void> {
  await queue.line.join(() => {
    if (queue.reserving) return false;
    queue.reserving = true;
    return true;
  }, signal);
  try {
    await reserve();
  } finally {
    queue.reserving = false;
    queue.line.advance();
  }
}

function budgetExceeded({ runId, maxCost }: RunBudget): TunesmithError {
  return new TunesmithError(
    "budget_exceeded",
    `The next call could take run ${runId} past its max_cost of $${maxCost}. Start it again with a higher max_cost; with \`cache: true\`, the replies so far cost nothing.`,
  );
}
