import { createHash } from "node:crypto";
import { messageSchema, type ToolCall, textOf } from "../../domain/chat/message.ts";
import { extractThinking, hasThinkTag, stripThinking } from "../../domain/chat/think-tags.ts";
import type { RowValues } from "../../domain/data/datasets/row.ts";
import { messageOf } from "../../domain/errors.ts";
import { initialState } from "../../domain/evaluation/eval-case.ts";
import type { EvalSpec } from "../../domain/evaluation/eval-spec.ts";
import { type EvalSample, targetsOf } from "../../domain/evaluation/sample.ts";
import { appendMessage, type Generate, type Solver, type TaskState } from "../../domain/evaluation/solvers/solver.ts";
import { totalCost } from "../../domain/models/calls/usage.ts";
import { Pcg64 } from "../../domain/random.ts";
import type { Score } from "../../domain/scoring/score.ts";
import type { ChatModel, ChatReply } from "../../ports/chat-model.ts";
import type { StoredRow } from "../../ports/dataset-store.ts";
import type { CircuitBreaker } from "../models/calls/circuit-breaker.ts";
import type { Shard } from "../runs/item-processor.ts";
import type { LoadedScorers } from "../scoring/scoring.ts";

/** The row that a sample asks about, and which of its repeats the sample is. */
export interface SampleInput {
  readonly index: number;
  readonly row: StoredRow;
  readonly repeat: number;
}

/** Gets a sample's reply. It resolves to a sample that has no scores yet, or to a failed one. */
export type SampleAnswerer = (question: SampleInput, signal: AbortSignal) => Promise<EvalSample>;

export function answerWith(model: ChatModel, solve: Solver, spec: EvalSpec, breaker: CircuitBreaker): SampleAnswerer {
  return async (question, signal) => {
    const { row, repeat } = question;
    const start = initialState(row, spec);
    const call = {
      generation: spec.generation,
      seed: new Pcg64([spec.seed, row.id, repeat]).next32(),
      cacheScope: `${row.id}/${repeat}`,
    };
    const replies: ChatReply[] = [];
    let asked = start;
    const generate: Generate = async (state) => {
      asked = state;
      const request = { messages: state.messages, tools: state.tools, ...call };
      const reply = await model.chat(request, { signal, ...breaker.listeners });
      if (!reply.cached) breaker.recordSuccess();
      replies.push(reply);
      return appendMessage(state, "assistant", stripThinking(reply.text));
    };
    try {
      const solved = await solve(start, generate);
      const last = solved.messages.at(-1);
      const calls = replies.at(-1)?.toolCalls ?? [];
      return {
        ...unanswered(question, start, { ...solved, messages: solved.messages.slice(0, -1) }),
        ...spentOn(replies),
        status: "unscored",
        output: last ? textOf(last) : "",
        ...(calls.length + start.tools.length > 0 && { tool_calls: withoutIds(calls) }),
        reasoning: reasoningOf(replies.at(-1)),
        truncated: replies.some(({ finishReason }) => finishReason === "length"),
      };
    } catch (error) {
      return { ...unanswered(question, start, asked), error: breaker.recordFailure(error) };
    }
  };
}

export function unanswered({ index, row, repeat }: SampleInput, start: TaskState, asked = start): EvalSample {
  const { messages, targets, targetCalls, choices } = asked;
  const content = JSON.stringify([start.question, start.choices, start.targets]);
  return {
    index,
    row_id: row.id,
    repeat,
    key: createHash("sha256").update(content).digest("base64url").slice(0, 16),
    status: "failed",
    input: messages.map((message) => ({ ...message })),
    target: targets.length > 1 ? [...targets] : (targets[0] ?? null),
    ...(targetCalls?.length && { target_calls: withoutIds(targetCalls) }),
    ...(choices.length > 0 && { choices: [...choices] }),
    output: null,
    reasoning: null,
    truncated: false,
    scores: {},
    usage: null,
    cost: null,
    latency_ms: null,
    cached: false,
    error: null,
  };
}

function withoutIds(calls: readonly ToolCall[]): ToolCall[] {
  return calls.map((call) => ({ type: "function", function: call.function }));
}

/** Some providers leave the reasoning in the text, between tags. */
function reasoningOf(reply: ChatReply | undefined): string | null {
  return reply?.reasoning || (reply && hasThinkTag(reply.text) && extractThinking(reply.text).thinking) || null;
}

function spentOn(replies: readonly ChatReply[]): Pick<EvalSample, "usage" | "cost" | "latency_ms" | "cached"> {
  const total = (part: (reply: ChatReply) => number | undefined): number =>
    replies.reduce((sum, reply) => sum + (part(reply) ?? 0), 0);
  const usage = {
    input_tokens: total((reply) => reply.usage?.inputTokens),
    output_tokens: total((reply) => reply.usage?.outputTokens),
  };
  return {
    usage: replies.some((reply) => reply.usage === null) ? null : usage,
    cost: totalCost(replies),
    latency_ms: Math.round(total(({ latencyMs }) => latencyMs)),
    cached: replies.length > 0 && replies.every(({ cached }) => cached),
  };
}

/**
 * Scores a sample's reply, if it has one, and resolves to the sample as it was saved. The reply has been paid for, so
 * it is saved whatever a scorer throws, and a resumed run then only scores it.
 */
export async function scoreAndSave(
  sample: EvalSample,
  values: RowValues,
  scorers: LoadedScorers,
  breaker: CircuitBreaker,
  { addSample, signal }: Pick<Shard<unknown>, "addSample" | "signal">,
): Promise<EvalSample> {
  const save = (graded: EvalSample): Promise<EvalSample> => addSample(graded).then(() => graded);
  if (sample.output === null) return save(sample);
  const output = stripThinking(sample.output);
  const isCutBeforeAnswer = sample.truncated && output === "" && !sample.tool_calls?.length;
  let scores: Record<string, Score>;
  try {
    const input = sample.input.map((message) => messageSchema.parse(message));
    const { choices = [], tool_calls, target_calls } = sample;
    scores = await scorers.score(
      { input, output, targets: targetsOf(sample), choices, values, tool_calls, target_calls },
      signal,
      isCutBeforeAnswer,
    );
  } catch (error) {
    const failed = await save({
      ...sample,
      status: "failed",
      scores: {},
      error: `The reply could not be scored: ${messageOf(error)}`,
    });
    breaker.recordFailure(error);
    return failed;
  }
  breaker.recordSuccess();
  const status = Object.values(scores).every(({ value }) => value !== null) ? "scored" : "unscored";
  return save({ ...sample, status, scores, error: null });
}
