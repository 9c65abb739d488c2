import { getOrCreate } from "../../domain/collections.ts";
import { withSystemPrompt } from "../../domain/models/chat-defaults.ts";
import { isChatOnly } from "../../domain/models/pinned-model.ts";
import { renderReply } from "../../domain/models/renderers/rendering.ts";
import { Pcg64 } from "../../domain/random.ts";
import { judgeGeneration } from "../../domain/scoring/judging/rubric-options.ts";
import type { Score } from "../../domain/scoring/score.ts";
import type { Answer, ScorerServices } from "../../domain/scoring/scorers/scorer.ts";
import { createScorer, optionsOf, type ScorerSpec, scorerName } from "../../domain/scoring/scorers/scorers.ts";
import type { CircuitBreaker } from "../models/calls/circuit-breaker.ts";
import { openSampler } from "../models/models.ts";
import type { RunContext } from "../runs/run-context.ts";
import type { Toolbox } from "../runs/run-kind.ts";

const CUT_BEFORE_ANSWER: Score = {
  value: null,
  reason: "The reply reached max_tokens before its answer began. Raise generation.max_tokens.",
};

export interface ScoringTerms extends Pick<ScorerServices, "customScorers"> {
  /** The name, among the run's models, of the one whose replies are scored. */
  readonly subject?: string;
  readonly seed: number;
  /** As an eval's `cache`. */
  readonly cache?: boolean;
  /** Hears of the judges' calls that are failing or hanging. */
  readonly breaker?: CircuitBreaker;
  readonly maxCost?: number;
}

export interface OpenScorers {
  /** By scorer name. Rejects as a chat does when a judge's provider fails or the budget is spent. */
  score(answer: Answer, signal: AbortSignal, isCutBeforeAnswer?: boolean): Promise<Record<string, Score>>;
  close(): Promise<void>;
}

/** Judges, samplers and programs are opened on first use, and once. Their calls are charged to the run. */
export async function openScorers(
  specs: readonly ScorerSpec[],
  run: Pick<RunContext, "id" | "model" | "fetching">,
  { subject, seed, cache, maxCost, customScorers, breaker }: ScoringTerms,
  { models, chats, graders, offloader }: Pick<Toolbox, "models" | "chats" | "graders" | "offloader">,
): Promise<OpenScorers> {
  const opened: Promise<{ close(): Promise<void> }>[] = [];
  function once<T extends { close(): Promise<void> }>(open: (name: string) => Promise<T>): typeof open {
    const byName = new Map<string, Promise<T>>();
    return (name) =>
      getOrCreate(byName, name, () => {
        const opening = open(name);
        opened.push(opening);
        return opening;
      });
  }

  const graderNamed = once(async (name) => graders.open(name));
  const judgeNamed = once(async (name) => {
    const pinned = await run.model(name);
    const chat = await chats.open(name, pinned, { runId: run.id, maxCost, cache }, run.fetching);
    return { pinned, chat, close: () => chat.close() };
  });
  const weightsNamed = once(async (name) => {
    const model = await run.model(name);
    const format = await models.load(model, run.fetching);
    const sampler = await openSampler(format, run.fetching);
    return { defaults: model.defaults, format, sampler, close: () => sampler.close() };
  });

  const tools: ScorerServices = {
    customScorers,
    runInPool: offloader.run,
    checkJson: offloader.checkJson,
    async judge({ model, messages, generation: own, draw }, signal) {
      const { pinned, chat } = await judgeNamed(model);
      const drawn = { seed: new Pcg64([seed, draw]).next32(), cacheScope: `judgment/${draw}` };
      const reply = await chat.chat(
        { messages, generation: judgeGeneration(pinned, own), ...drawn },
        { signal, ...breaker?.listeners },
      );
      return { text: reply.text, truncated: reply.finishReason === "length", cost: reply.cost };
    },
    onlyChats: async (judge) => isChatOnly(await run.model(judge)),
    async command(name, answer, signal) {
      const { score, ...rest } = await (await graderNamed(name)).grade({ ...answer }, signal);
      return { value: score, ...rest };
    },
    async logprobs(input, reply, signal, model = subject) {
      if (model === undefined) throw new Error("Log-probabilities need the model that is being scored.");
      const { defaults, format, sampler } = await weightsNamed(model);
      const { tokens, weights } = await format.run(renderReply, withSystemPrompt(input, defaults), reply);
      const from = Math.max(1, weights.indexOf(1));
      return (await sampler.logprobs(tokens, signal, from)).filter((_, i) => weights[from + i]);
    },
  };

  const scorers = specs.map((spec) => [spec, createScorer(spec, tools)] as const);
  return {
    async score(answer, signal, isCutBeforeAnswer) {
      const scores: Record<string, Score> = {};
      for (const [spec, score] of scorers) {
        // target_logprob alone does not read the reply.
        const hasNothingToRead = isCutBeforeAnswer && optionsOf(spec).type !== "target_logprob";
        scores[scorerName(spec)] = hasNothingToRead ? CUT_BEFORE_ANSWER : await score(answer, signal);
      }
      return scores;
    },
    async close() {
      const outcomes = await Promise.allSettled(opened);
      await Promise.all(outcomes.map((outcome) => outcome.status === "fulfilled" && outcome.value.close()));
    },
  };
}
