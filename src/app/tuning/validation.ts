import { stripThinking } from "../../domain/chat/think-tags.ts";
import { range } from "../../domain/collections.ts";
import { hasCode, orUndefined } from "../../domain/errors.ts";
import { totalCost } from "../../domain/models/calls/usage.ts";
import type { PinnedChatModel } from "../../domain/models/pinned-model.ts";
import { sum } from "../../domain/statistics/moments.ts";
import type { Example } from "../../domain/tuning/example.ts";
import type { MeasuredSpeed } from "../../domain/tuning/trial.ts";
import type { ChatModel } from "../../ports/chat-model.ts";
import { forEachConcurrently } from "../concurrency/for-each-concurrently.ts";
import type { TimeBudget } from "./race/time-budget.ts";

/** The first request loads the model, and the next ones measure its latency. */
const REQUESTS_ALONE = 4;
/** A model is not given up on before it has answered this many rows. */
const FIRST_CHECK_ROWS = 32;

/** Requests in flight. A language model gets fewer, so that little work is lost when time runs out. */
export function concurrencyFor({ tuned }: PinnedChatModel): number {
  return tuned?.predictor ? 256 : 32;
}

export interface ValidationReplies {
  /** The replies to the first rows, which are all of them unless the model was stopped. */
  readonly replies: readonly string[];
  readonly speed: MeasuredSpeed;
  readonly cost_per_1000: number | null;
}

export interface ValidationLimits {
  readonly signal: AbortSignal;
  readonly seconds: number;
  /** US dollars after which no more rows are begun. */
  readonly maxCost?: number;
  isHopeless(replies: readonly string[]): Promise<boolean>;
}

/**
 * Puts the validation rows to a model, in order, until it has answered all or there is no point in going on. The rows go
 * in batches that double in size but fit the time left, because a model may finish no row of a batch until it has read all.
 */
export async function askValidationRows(
  model: ChatModel,
  concurrency: number,
  rows: readonly Example[],
  budget: Pick<TimeBudget, "elapsed" | "alarm">,
  { signal, seconds, maxCost = Number.POSITIVE_INFINITY, isHopeless }: ValidationLimits,
): Promise<ValidationReplies> {
  const end = budget.elapsed + seconds;
  const stop = AbortSignal.any([signal, budget.alarm(seconds)]);
  const replies: string[] = [];
  const paid: { cost: number | null }[] = [];
  const batches: { size: number; seconds: number }[] = [];
  let spent = 0;

  async function ask(at: number, signal: AbortSignal): Promise<string> {
    const request = { messages: (rows[at] as Example).prompt, seed: at };
    // A row that is too long for the model counts as a wrong answer.
    const reply = await orUndefined(model.chat(request, { signal }), "invalid_data", "invalid_request");
    if (reply) paid.push(reply);
    spent += reply?.cost ?? 0;
    return stripThinking(reply?.text ?? "");
  }

  function nextSize(): number {
    const done = replies.length;
    const inTime = done < REQUESTS_ALONE ? 1 : Math.min(done, (end - budget.elapsed) * rateOf(batches));
    const inBudget = spent > 0 ? ((maxCost - spent) * done) / spent : Number.POSITIVE_INFINITY;
    return Math.floor(Math.min(rows.length - done, inTime, inBudget));
  }

  try {
    for (let size = nextSize(); size > 0; size = nextSize()) {
      const [first, began] = [replies.length, budget.elapsed];
      const batch: string[] = [];
      await forEachConcurrently(range(size).values(), { concurrency, signal: stop }, async (at, signal) => {
        batch[at] = await ask(first + at, signal);
      });
      replies.push(...batch);
      batches.push({ size, seconds: budget.elapsed - began });
      if (replies.length >= FIRST_CHECK_ROWS && replies.length < rows.length && (await isHopeless(replies))) break;
    }
  } catch (error) {
    signal.throwIfAborted();
    if (!stop.aborted && !(hasCode(error, "budget_exceeded") && replies.length > 0)) throw error;
  }

  const alone = batches.slice(1, REQUESTS_ALONE).map((batch) => Math.round(1000 * batch.seconds));
  const cost = totalCost(paid);
  return {
    replies,
    speed: { latency_ms: alone.sort((a, b) => a - b)[alone.length >> 1] ?? null, rows_per_second: rateOf(batches) },
    cost_per_1000: cost === null ? null : (1000 * cost) / (paid.length || 1),
  };
}

/** Rows a second over the two largest batches, which show best how fast many requests at once are. */
function rateOf(batches: readonly { size: number; seconds: number }[]): number {
  const largest = batches.toSorted((a, b) => a.size - b.size).slice(-2);
  return (sum(largest.map(({ size }) => size)) || 1) / Math.max(0.001, sum(largest.map(({ seconds }) => seconds)));
}
