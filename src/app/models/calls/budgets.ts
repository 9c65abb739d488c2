import { randomUUID } from "node:crypto";
import { getOrCreate } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { RENEW_MS } from "../../../domain/models/calls/rates.ts";
import { toNanodollars } from "../../../domain/models/calls/usage.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { Reservation, UsageStore } from "../../../ports/usage-store.ts";
import { abortable, WaitQueue } from "../../concurrency/waiting.ts";

/** Another worker's call can give money back at any moment. */
const POLL_MS = 250;

export interface RunBudget {
  readonly runId: string;
  /** US dollars. */
  readonly maxCost: number;
}

/** Replaces a reservation by what its call was charged. */
export type SettleReservation = (charged: number) => Promise<void>;

/** A run's calls in this process. Only the first in line asks the store. */
interface ReservationQueue {
  readonly line: WaitQueue;
  calls: number;
  asking: boolean;
  settlements: number;
  wake?: () => void;
}

/**
 * Each run's `max_cost`. The most that a call can cost is stored before it is sent, so neither calls side by side, on
 * any worker, nor a crash between a call and its record can pass the cap. Amounts are in nanodollars.
 */
export class Budgets {
  /** Only of the runs that have calls under way. */
  private readonly accounts = new Map<string, ReservationQueue>();

  constructor(
    private readonly store: UsageStore,
    private readonly clock: Clock,
  ) {}

  async reserve(
    { runId, maxCost }: RunBudget,
    amount: number,
    signal: AbortSignal | undefined,
  ): Promise<SettleReservation> {
    const account = getOrCreate(this.accounts, runId, newAccount);
    const reservation = { id: randomUUID(), runId, amount };
    const leave = (): void => {
      if (--account.calls === 0) this.accounts.delete(runId);
    };
    account.calls++;
    try {
      await inTurn(account, signal, () => this.untilReserved(account, reservation, maxCost, signal));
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
        account.settlements++;
        account.wake?.();
        leave();
      }
    };
  }

  /** Calls usually cost far less than they reserve, so this gives up only once there is none left to wait for. */
  private async untilReserved(
    account: ReservationQueue,
    reservation: Reservation,
    maxCost: number,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    for (;;) {
      const before = account.settlements;
      const answer = await this.store.reserve(reservation, toNanodollars(maxCost));
      if (answer === "reserved") return;
      if (answer === "spent") throw exceeded({ runId: reservation.runId, maxCost });
      if (account.settlements > before) continue;
      await abortable(signal, (wake) => {
        const stopTimer = this.clock.after(POLL_MS, wake);
        account.wake = () => {
          stopTimer();
          wake();
        };
        return stopTimer;
      });
    }
  }

  private keepRenewed(reservation: Reservation): () => void {
    const renewLater = (): (() => void) =>
      this.clock.after(RENEW_MS, () => {
        stop = renewLater();
        // The cap holds without it. At worst, others stop waiting for this call's refund.
        this.store.renew(reservation).catch(() => {});
      });
    let stop = renewLater();
    return () => stop();
  }
}

function newAccount(): ReservationQueue {
  return { line: new WaitQueue(), calls: 0, asking: false, settlements: 0 };
}

async function inTurn(
  account: ReservationQueue,
  signal: AbortSignal | undefined,
  ask: () => Promise<void>,
): Promise<void> {
  await account.line.join(() => {
    if (account.asking) return false;
    account.asking = true;
    return true;
  }, signal);
  try {
    await ask();
  } finally {
    account.asking = false;
    account.line.advance();
  }
}

function exceeded({ runId, maxCost }: RunBudget): TunesmithError {
  return new TunesmithError(
    "budget_exceeded",
    `The next call could take run ${runId} past its max_cost of $${maxCost}. Start it again with a higher max_cost; with \`cache: true\`, the replies so far cost nothing.`,
  );
}
