import { createHash } from "node:crypto";
import { textOf } from "../../../domain/chat/message.ts";
import { extractThinking, hasThinkTag, stripThinking } from "../../../domain/chat/think-tags.ts";
import { initialState } from "../../../domain/evaluation/eval-case.ts";
import type { EvalSpec } from "../../../domain/evaluation/eval-spec.ts";
import type { EvalSample } from "../../../domain/evaluation/sample.ts";
import { type Generate, type Solver, say, type TaskState } from "../../../domain/evaluation/solvers/solver.ts";
import { toDollars, toNanodollars } from "../../../domain/models/calls/usage.ts";
import { Pcg64 } from "../../../domain/random.ts";
import type { ChatModel, ChatReply } from "../../../ports/chat-model.ts";
import type { StoredRow } from "../../../ports/dataset-store.ts";
import type { CircuitBreaker } from "../../models/calls/circuit-breaker.ts";

export interface Question {
  readonly index: number;
  readonly row: StoredRow;
  readonly repeat: number;
}

/** Gives a sample that has a reply but no scores yet, or else a failed one. */
export type SampleTaker = (question: Question, signal: AbortSignal) => Promise<EvalSample>;

export function sampleTaker(model: ChatModel, solve: Solver, spec: EvalSpec, breaker: CircuitBreaker): SampleTaker {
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
      return say(state, "assistant", stripThinking(reply.text));
    };
    try {
      const solved = await solve(start, generate);
      const last = solved.messages.at(-1);
      return {
        ...unanswered(question, start, { ...solved, messages: solved.messages.slice(0, -1) }),
        ...spentOn(replies),
        status: "unscored",
        output: last ? textOf(last) : "",
        reasoning: reasoningOf(replies.at(-1)),
        truncated: replies.some(({ finishReason }) => finishReason === "length"),
      };
    } catch (error) {
      return { ...unanswered(question, start, asked), error: breaker.recordFailure(error) };
    }
  };
}

export function unanswered({ index, row, repeat }: Question, start: TaskState, asked = start): EvalSample {
  const { messages, targets, choices } = asked;
  const content = JSON.stringify([start.question, start.choices, start.targets]);
  return {
    index,
    row_id: row.id,
    repeat,
    key: createHash("sha256").update(content).digest("base64url").slice(0, 16),
    status: "failed",
    input: messages.map((message) => ({ ...message })),
    target: targets.length > 1 ? [...targets] : (targets[0] ?? null),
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
    cost: replies.some(({ cost }) => cost === null) ? null : toDollars(total(({ cost }) => toNanodollars(cost ?? 0))),
    latency_ms: Math.round(total(({ latencyMs }) => latencyMs)),
    cached: replies.length > 0 && replies.every(({ cached }) => cached),
  };
}
