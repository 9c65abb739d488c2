import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { Score } from "../../../domain/scoring/score.ts";
import { type ScorerOptions, scorerName } from "../../../domain/scoring/scorers/scorers.ts";
import type { Episode, Group } from "../../../domain/training/rl/episode.ts";
import { answerOf, targetExample } from "../../../domain/training/rl/rewards/answer.ts";
import { likelihoodScores } from "../../../domain/training/rl/rewards/likelihood-scores.ts";
import type { LikelihoodOptions } from "../../../domain/training/rl/rewards/rewards.ts";
import type { Sampler } from "../../../ports/sampler.ts";
import type { Trainer } from "../../../ports/trainer.ts";
import { forEachConcurrently } from "../../concurrency/for-each-concurrently.ts";
import { CircuitBreaker } from "../../models/calls/circuit-breaker.ts";
import type { LoadedModel } from "../../models/models.ts";
import type { RunContext } from "../../runs/run-context.ts";
import type { Scoring, ScoringOptions } from "../../scoring/scoring.ts";

/** As in an eval. Providers and commands have lower limits of their own. */
const CONCURRENCY = 128;

/** One entry of `rewards`. */
export interface RewardSource {
  score(groups: readonly Group[], trainer: Trainer): Promise<ReadonlyMap<Episode, Score>>;
  close(): Promise<void>;
}

export async function openScorerReward(
  options: ScorerOptions,
  terms: ScoringOptions,
  run: RunContext,
  scoring: Scoring,
): Promise<RewardSource> {
  // If the store is failing, the next step will say so.
  const breaker: CircuitBreaker = new CircuitBreaker(() => void run.explainDelay(breaker.reason).catch(() => {}));
  const scorers = await scoring.open([options], run, { ...terms, breaker });

  async function scoreOne(episode: Episode, signal: AbortSignal): Promise<Score> {
    try {
      const scores = await scorers.score(answerOf(episode), signal);
      breaker.recordSuccess();
      return scores[scorerName(options)] ?? { value: null };
    } catch (error) {
      signal.throwIfAborted();
      // `excuse` throws again what would fail every call, such as a spent budget or a wrong key.
      return {
        value: null,
        reason: error instanceof TunesmithError ? breaker.recordFailure(error) : `It threw: ${messageOf(error)}`,
      };
    }
  }

  return {
    async score(groups) {
      const scores = new Map<Episode, Score>();
      await forEachConcurrently(
        groups.flat().values(),
        { concurrency: CONCURRENCY, signal: run.signal },
        async (episode, signal) => {
          scores.set(episode, await scoreOne(episode, signal));
        },
      );
      return scores;
    },
    close: () => scorers.close(),
  };
}

/** A back end's failure is not caught here: it is the run's, which recovers from its last checkpoint. */
export function openLikelihoodReward(options: LikelihoodOptions, model: LoadedModel, run: RunContext): RewardSource {
  const { signal } = run;
  let base: Promise<Sampler> | undefined;
  return {
    score: (groups, trainer) =>
      likelihoodScores(groups, options, {
        policy: async (data) => (await trainer.forward(data, { signal })).logprobs,
        async base({ observation, action }) {
          base ??= model.backend.openSampler({ model: model.pinned.base }, run.fetching);
          return (await base).logprobs([...observation, ...action], signal, observation.length);
        },
        async answerTokens(episode) {
          const { tokens, weights } = await targetExample(episode, model);
          return tokens.filter((_, i) => weights[i]);
        },
      }),
    async close() {
      await (await base?.catch(() => undefined))?.close();
    },
  };
}
