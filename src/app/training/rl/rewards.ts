import type { RowMapping } from "../../../domain/data/datasets/columns.ts";
import type { Dataset } from "../../../domain/data/datasets/dataset.ts";
import { nameRows } from "../../../domain/data/datasets/findings.ts";
import { toEvalCase } from "../../../domain/data/datasets/row-chats.ts";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { isWithinMissingLimit, MAX_MISSING_PERCENT, shouldStop } from "../../../domain/evaluation/missing-scores.ts";
import type { PinnedModels } from "../../../domain/models/pinned-model.ts";
import { selectRows } from "../../../domain/runs/spec.ts";
import type { Score } from "../../../domain/scoring/score.ts";
import { readsToolCalls, type ScorerOptions, scaleOf, scorerName } from "../../../domain/scoring/scorers/scorers.ts";
import { answerOf, type Episode, type EpisodeGroup, targetExample } from "../../../domain/training/rl/episode.ts";
import {
  type EpisodeReward,
  faultOf,
  type RewardComponent,
  sumRewards,
} from "../../../domain/training/rl/rewards/episode-reward.ts";
import { type LikelihoodOptions, likelihoodScores } from "../../../domain/training/rl/rewards/likelihood-rewards.ts";
import {
  ENVIRONMENT_PART,
  isScorer,
  REWARD_TYPES,
  type RewardOptions,
  type RewardSettings,
  type RewardSpec,
  rewardName,
  rewardNeedsTarget,
  rewardOptionsOf,
} from "../../../domain/training/rl/rewards/reward-spec.ts";
import type { TrainingSpec } from "../../../domain/training/training-spec.ts";
import { specError } from "../../../domain/validation.ts";
import type { Sampler } from "../../../ports/sampler.ts";
import type { Trainer } from "../../../ports/trainer.ts";
import { forEachConcurrently } from "../../concurrency/for-each-concurrently.ts";
import { checkRows } from "../../data/datasets/check-rows.ts";
import type { Datasets } from "../../data/datasets/datasets.ts";
import { CircuitBreaker } from "../../models/calls/circuit-breaker.ts";
import type { LoadedModel } from "../../models/models.ts";
import type { RunContext } from "../../runs/run-context.ts";
import type { ScorerLoader, ScoringOptions } from "../../scoring/scoring.ts";

type SpecWithRewards = RewardSettings &
  RowMapping &
  Pick<TrainingSpec, "base_model" | "seed" | "limit"> & { readonly environment?: unknown };

export interface EpisodeScorer {
  /**
   * Returns a reward for each episode of each group, with `trainer` as the policy. A reward that cannot be computed is
   * null and adds a warning. Rejects if the run is cancelled, the budget is spent, an API key is wrong, or too many
   * rewards are null for a run of `planned` episodes.
   */
  score(groups: readonly EpisodeGroup[], trainer: Trainer, planned?: number): Promise<EpisodeReward[][]>;
  close(): Promise<void>;
}

/** Checks and pins a spec's rewards at submission. The judges that it returns must be added to the run's models. */
export async function prepareRewards(
  spec: SpecWithRewards,
  model: LoadedModel,
  dataset: Dataset,
  scoring: ScorerLoader,
  datasets: Datasets,
): Promise<{ rewards: RewardSpec[]; models: PinnedModels; warnings: string[] }> {
  const rewards = spec.rewards.map(rewardOptionsOf);
  if (spec.environment === undefined && rewards.every(({ weight }) => weight === 0)) {
    throw specError(
      "rewards",
      "there is nothing to learn from. Add a reward with a weight, such as `rewards: [exact]`.",
    );
  }
  const scorers = rewards.flatMap((options, index) => (isScorer(options) ? [{ options, index }] : []));
  const placeOf = (nth: number): string => `rewards[${scorers[nth]?.index}]`;
  const plan = {
    subject: model.pinned,
    columns: dataset.columns,
    maxCost: spec.max_cost,
    placeOf,
    builtIn: REWARD_TYPES,
  };
  const {
    scorers: pinned,
    models,
    warnings,
  } = await scoring.prepare(
    scorers.map(({ options }) => options),
    plan,
  );
  if (rewards.some(({ type, weight }) => type === "target_logprob" && weight !== 0)) {
    warnings.push("target_logprob is the same for every reply to a row, so it teaches nothing. Try answer_coverage.");
  }
  const needingTarget = rewards.find((options) => options.weight !== 0 && rewardNeedsTarget(options));
  if (needingTarget) warnings.push(...(await targetWarnings(needingTarget, spec, dataset, datasets)));
  const stored = [...spec.rewards];
  for (const [nth, { options, index }] of scorers.entries()) {
    if (options.type === "custom") stored[index] = { ...options, ...Object(pinned[nth]) };
  }
  return { rewards: stored, models, warnings };
}

async function targetWarnings(
  options: RewardOptions,
  spec: SpecWithRewards,
  dataset: Dataset,
  datasets: Datasets,
): Promise<string[]> {
  const ids = selectRows(dataset.rows, spec);
  const reward = rewardName(options);
  const takesCalls = isScorer(options) && readsToolCalls(options);
  const untargeted: number[] = [];
  await checkRows(datasets.scan(dataset, ids), (row) => {
    const { target, targetCalls } = toEvalCase(row, spec);
    if (!target?.trim() && !(takesCalls && targetCalls)) untargeted.push(row.line);
  });
  if (untargeted.length === 0) return [];
  if (untargeted.length < ids.length)
    return [`With no target for ${reward}, ${nameRows(untargeted)} will teach nothing.`];
  const advice = "Name its column, or end each chat with the wanted reply. inverse_loss needs none.";
  throw specError("columns.target", `${reward} needs a target, and no row has one. ${advice}`);
}

export async function openRewards(
  spec: SpecWithRewards,
  model: LoadedModel,
  run: RunContext,
  scoring: ScorerLoader,
): Promise<EpisodeScorer> {
  const scoringOptions = { subject: spec.base_model, seed: spec.seed, maxCost: spec.max_cost };
  const sources = await Promise.all(
    spec.rewards.map(rewardOptionsOf).map(async (options) => ({
      name: rewardName(options),
      weight: options.weight,
      pass: isScorer(options) ? scaleOf(options).pass : null,
      ...(isScorer(options)
        ? await openScorerReward(options, scoringOptions, run, scoring)
        : openLikelihoodReward(options, model, run)),
    })),
  );
  const onlyEnvironment = sources.every(({ weight }) => weight === 0);
  const needsTarget = spec.rewards.map(rewardOptionsOf).some((each) => each.weight !== 0 && rewardNeedsTarget(each));
  const monitor = failureMonitor(run);

  return {
    async score(groups, trainer, planned = Number.POSITIVE_INFINITY) {
      const scorable = groups.map((group) => group.filter((episode) => whyUnscorable(episode) === undefined));
      const parts = environmentParts(scorable.flat(), onlyEnvironment);
      for (const { score, name, weight, pass } of sources) {
        for (const [episode, given] of await score(scorable, trainer))
          parts.get(episode)?.push({ ...given, name, weight, pass });
      }
      const rewards = groups.map((group) =>
        group.map((episode) => {
          const fault = whyUnscorable(episode);
          return fault === undefined ? sumRewards(parts.get(episode) ?? []) : { total: null, parts: {}, error: fault };
        }),
      );
      const episodes = groups.flat();
      const expected = rewards.flat().filter((_, i) => !needsTarget || episodes[i]?.problem.target?.trim());
      await monitor(expected, [...parts.values()].flat(), planned);
      return rewards;
    },
    async close() {
      await Promise.all(sources.map((source) => source.close()));
    },
  };
}

function whyUnscorable({ error, turns }: Episode): string | undefined {
  if (error !== undefined) return `${ENVIRONMENT_PART}: ${error}`;
  return turns.length === 0 ? "The prompt left no room for a reply. Raise max_length." : undefined;
}

/** Returns the environment's own rewards. One that rewards only success implies 0 for the other episodes. */
function environmentParts(episodes: readonly Episode[], onlySource: boolean): Map<Episode, RewardComponent[]> {
  const givesRewards = onlySource || episodes.some(({ reward }) => reward !== undefined);
  const partOf = ({ reward = 0 }: Episode): RewardComponent => ({
    name: ENVIRONMENT_PART,
    weight: 1,
    pass: 1,
    value: reward,
  });
  return new Map(episodes.map((episode) => [episode, givesRewards ? [partOf(episode)] : []]));
}

/** Returns a monitor that warns of the first failed reward, and stops the run at an eval's limit on failures. */
function failureMonitor(
  run: RunContext,
): (rewards: EpisodeReward[], parts: RewardComponent[], planned: number) => Promise<void> {
  let [lost, seen] = [0, 0];
  const warned = new Set<string>();
  async function warnOnce(opening: string, reason: string | null | undefined): Promise<void> {
    if (!reason || warned.has(opening)) return;
    warned.add(opening);
    // An earlier attempt at the run may have given this warning with another example.
    await run.retract((warning) => warning.startsWith(opening));
    await run.warn(`${opening} For example, ${reason}`);
  }

  return async (rewards, parts, planned) => {
    const error = rewards.find(({ total }) => total === null)?.error;
    await warnOnce("Some rollouts got no reward and are not trained on; env/all/reward/failed counts them.", error);
    const unmeasured = parts
      .filter(({ weight }) => weight === 0)
      .map(faultOf)
      .find(Boolean);
    await warnOnce("A reward of weight 0 could not score some rollouts, which its mean leaves out.", unmeasured);

    lost += rewards.filter(({ total }) => total === null).length;
    seen += rewards.length;
    if (!error || (isWithinMissingLimit(lost, planned) && !shouldStop(lost, seen, planned))) return;
    const message = `${lost} of ${seen} rollouts got no reward, and a run may lose at most ${MAX_MISSING_PERCENT}. Fix the cause, then resume the run.`;
    throw new TunesmithError("invalid_data", `${message} For example, ${error}`);
  };
}

/** How many episodes are scored at once, which is also an eval's default. Providers and commands have lower limits. */
const CONCURRENCY = 128;

/** Scores episodes for one entry of a spec's `rewards` list. */
interface RewardSource {
  score(groups: readonly EpisodeGroup[], trainer: Trainer): Promise<ReadonlyMap<Episode, Score>>;
  close(): Promise<void>;
}

export async function openScorerReward(
  options: ScorerOptions,
  scoringOptions: ScoringOptions,
  run: RunContext,
  scoring: ScorerLoader,
): Promise<RewardSource> {
  // A failure to store the reason for the delay is ignored, because the next step reports a failing database.
  const breaker: CircuitBreaker = new CircuitBreaker(() => void run.explainDelay(breaker.reason).catch(() => {}));
  const scorers = await scoring.open([options], run, { ...scoringOptions, breaker });

  async function scoreOne(episode: Episode, signal: AbortSignal): Promise<Score> {
    try {
      const scores = await scorers.score(answerOf(episode), signal);
      breaker.recordSuccess();
      return scores[scorerName(options)] ?? { value: null };
    } catch (error) {
      signal.throwIfAborted();
      // `recordFailure` rethrows an error that would fail every call, such as a spent budget or a wrong API key.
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

/**
 * Opens a reward that is computed from logprobs. A back-end failure is not caught here: it fails the run's attempt, and
 * the run recovers from its last checkpoint.
 */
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
