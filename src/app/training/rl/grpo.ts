import { inject, injectable } from "inversify";
import { groupAdvantages, isConstant } from "../../../domain/training/rl/advantages.ts";
import { type Group, trainedTurns } from "../../../domain/training/rl/episode.ts";
import type { GrpoResult, GrpoSpec } from "../../../domain/training/rl/grpo-spec.ts";
import { actionsOnly, policyData, withKlPenalty } from "../../../domain/training/rl/policy-datum.ts";
import { replyMetrics } from "../../../domain/training/rl/reply-metrics.ts";
import { type EpisodeReward, rewardMetrics } from "../../../domain/training/rl/rewards/episode-reward.ts";
import { groupMetrics } from "../../../domain/training/rl/rollout-metrics.ts";
import type { Resolved } from "../../../domain/training/training-spec.ts";
import { Datasets } from "../../data/datasets/datasets.ts";
import type { CheckSpec, PreparedRun, RunKind } from "../../runs/kinds.ts";
import type { RunContext } from "../../runs/run-context.ts";
import { Scoring } from "../../scoring/scoring.ts";
import { openReference, type Reference } from "../reference.ts";
import { Training } from "../training.ts";
import { collapseMonitor } from "./collapse-monitor.ts";
import { type OnPolicyMethod, OnPolicyTraining, type PolicyBatch } from "./on-policy.ts";
import { openRewards, prepareRewards } from "./rewards.ts";
import { targetNll } from "./target-nll.ts";

const MEAN_REWARD = "env/all/reward/total";

const NOTHING_LEARNED =
  "In every group, all rollouts earned the same reward, so nothing was learned from it. Read them with `tunesmith train " +
  "rollouts`. If none succeeds, raise group_size or max_tokens, give partial credit, or start from an sft checkpoint.";

/** Group relative policy optimisation: of several replies to a row, those that earn more become likelier. */
@injectable()
export class GrpoKind implements RunKind<"grpo"> {
  readonly name = "grpo";
  readonly idPrefix = "e";

  constructor(
    @inject(Training) private readonly training: Training,
    @inject(OnPolicyTraining) private readonly onPolicy: OnPolicyTraining,
    @inject(Scoring) private readonly scoring: Scoring,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  prepare(written: GrpoSpec, checkSpec: CheckSpec): Promise<PreparedRun<Resolved<GrpoSpec>>> {
    return this.training.prepare(written, checkSpec, async (pinned) => {
      const { model, dataset } = pinned;
      const { spec, warnings } = await this.onPolicy.prepare(pinned);
      // Only a project's environment, which has a hash, can give rewards of its own.
      const rewarded = { ...spec, environment: spec.environment?.hash };
      const rewards = await prepareRewards(rewarded, model, dataset, this.scoring, this.datasets);
      const models = { ...rewards.models, [spec.base_model]: model.pinned };
      return { spec, models, warnings: [...warnings, ...rewards.warnings] };
    });
  }

  async execute(spec: Resolved<GrpoSpec>, run: RunContext): Promise<GrpoResult> {
    const model = await this.training.baseModel(spec, run);
    const rewards = await openRewards(spec, model, run, this.scoring);
    let reference: Reference | undefined;
    try {
      if (spec.kl_penalty_coef > 0) reference = await openReference(spec, model, run);
      const method: OnPolicyMethod = {
        async teach(groups, trainer, planned) {
          const lesson = rewardedLesson(spec, groups, await rewards.score(groups, trainer, planned));
          return reference ? heldNear(reference, spec, lesson) : lesson;
        },
        measure: async (groups, trainer) => ({
          ...rewardMetrics((await rewards.score(groups, trainer)).flat()),
          ...replyMetrics(groups.flat()),
          nll: await targetNll(groups.flat(), trainer, model, { maxLength: spec.max_length, signal: run.signal }),
        }),
        watch: collapseMonitor(run),
      };
      const { metrics, ...trained } = await this.onPolicy.train(spec, model, method, run);
      if (await everyGroupWasConstant(run)) await run.warn(NOTHING_LEARNED);
      const [reward = null, test_reward = null] = [metrics[MEAN_REWARD], metrics[`test/${MEAN_REWARD}`]];
      const test_metrics = Object.fromEntries(Object.entries(metrics).filter(([name]) => name.startsWith("test/")));
      return { ...trained, reward, test_reward, test_metrics };
    } finally {
      await Promise.all([rewards.close(), reference?.close()]);
    }
  }
}

function rewardedLesson(spec: GrpoSpec, groups: readonly Group[], rewards: readonly EpisodeReward[][]): PolicyBatch {
  const totals = rewards.map((group) => group.map(({ total }) => total));
  const advantages = totals.map((group) => groupAdvantages(group, { normalize: spec.normalize_advantages }));
  const data = groups.flatMap((episodes, group) => {
    if (spec.drop_constant_groups && isConstant(totals[group] ?? [])) return [];
    return episodes.flatMap((episode, i) => {
      const advantage = advantages[group]?.[i] ?? null;
      return advantage === null ? [] : policyData(trainedTurns(episode, spec.train_on), advantage);
    });
  });
  const credits = rewards.map((episodes, group) =>
    episodes.map(({ total, parts, error }, i) => {
      return { reward: total, rewards: parts, advantage: advantages[group]?.[i] ?? null, error };
    }),
  );
  return {
    data,
    credits,
    metrics: { ...rewardMetrics(rewards.flat()), ...groupMetrics(totals), ...replyMetrics(groups.flat()) },
  };
}

async function heldNear(reference: Reference, spec: GrpoSpec, lesson: PolicyBatch): Promise<PolicyBatch> {
  if (lesson.data.length === 0) return lesson;
  const penalty = { coefficient: spec.kl_penalty_coef, discount: spec.kl_discount_factor, centred: true };
  const { data, kl } = withKlPenalty(lesson.data, await reference.logprobs(lesson.data.map(actionsOnly)), penalty);
  return { ...lesson, data, metrics: { ...lesson.metrics, kl_policy_base: kl } };
}

async function everyGroupWasConstant(run: RunContext): Promise<boolean> {
  for await (const metrics of run.metrics()) if (metrics["env/all/by_group/frac_mixed"]) return false;
  return true;
}
