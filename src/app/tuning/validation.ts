import { stripThinking } from "../../domain/chat/think-tags.ts";
import { range } from "../../domain/collections.ts";
import { hasCode, orUndefined } from "../../domain/errors.ts";
import { totalCost } from "../../domain/models/calls/usage.ts";
import type { PinnedChatModel } from "../../domain/models/pinned-model.ts";
import type { Example } from "../../domain/tuning/example.ts";
import type { MeasuredSpeed } from "../../domain/tuning/trial.ts";
import type { ChatModel } from "../../ports/chat-model.ts";
import { forEachConcurrently } from "../concurrency/for-each-concurrently.ts";
import type { TimeBudget } from "./race/time-budget.ts";

/** The first request loads the model, and the next ones measure its latency. */
const REQUESTS_ALONE = 4;
const FIRST_CHECK_ROWS = 48;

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
  readonly timeIsUp: AbortSignal;
  /** US dollars after which no more rows are begun. */
  readonly maxCost?: number;
  /** Asked each time that the number of replies has doubled. */
  isHopeless(replies: readonly string[]): Promise<boolean>;
}

/** Puts the validation rows to a model, in order, until it has answered all or there is no point in going on. */
export async function askValidationRows(
  model: ChatModel,
  pinned: PinnedChatModel,
  rows: readonly Example[],
  budget: Pick<TimeBudget, "elapsed">,
  { signal, timeIsUp, maxCost = Number.POSITIVE_INFINITY, isHopeless }: ValidationLimits,
): Promise<ValidationReplies> {
  const enough = new AbortController();
  const stop = AbortSignal.any([signal, timeIsUp, enough.signal]);
  const texts: string[] = [];
  const paid: { cost: number | null }[] = [];
  const latencies: number[] = [];
  let [answered, inOrder, nextCheck, spent] = [0, 0, FIRST_CHECK_ROWS, 0];

  async function ask(at: number, signal: AbortSignal): Promise<void> {
    if (spent >= maxCost && at > 0) return;
    const request = { messages: (rows[at] as Example).prompt, seed: at };
    // A row that is too long for the model counts as a wrong answer.
    const reply = await orUndefined(model.chat(request, { signal }), "invalid_data", "invalid_request");
    texts[at] = stripThinking(reply?.text ?? "");
    if (reply) paid.push(reply);
    spent += reply?.cost ?? 0;
    answered++;
    while (texts[inOrder] !== undefined) inOrder++;
    if (inOrder < nextCheck || inOrder === rows.length) return;
    nextCheck = 2 * inOrder;
    if (await isHopeless(texts.slice(0, inOrder))) enough.abort();
  }

  const ids = range(rows.length);
  let together = { began: budget.elapsed, answeredBefore: 0 };
  try {
    for (const at of ids.slice(0, REQUESTS_ALONE)) {
      const began = budget.elapsed;
      await ask(at, stop);
      if (at > 0 && texts[at] !== undefined) latencies.push(1000 * (budget.elapsed - began));
    }
    if (rows.length > REQUESTS_ALONE) together = { began: budget.elapsed, answeredBefore: answered };
    const options = { concurrency: concurrencyFor(pinned), signal: stop };
    await forEachConcurrently(ids.slice(REQUESTS_ALONE).values(), options, ask);
  } catch (error) {
    signal.throwIfAborted();
    if (!stop.aborted && !(hasCode(error, "budget_exceeded") && inOrder > 0)) throw error;
  }

  const latency = latencies.sort((a, b) => a - b)[latencies.length >> 1];
  const rate = (answered - together.answeredBefore) / Math.max(0.001, budget.elapsed - together.began);
  const cost = totalCost(paid);
  return {
    replies: texts.slice(0, inOrder),
    speed: {
      latency_ms: latency === undefined ? null : Math.round(latency),
      rows_per_second: Math.max(rate, latency ? 1000 / latency : 0.01),
    },
    cost_per_1000: cost === null ? null : (1000 * cost) / (paid.length || 1),
  };
}
