import { inject, injectable } from "inversify";
import type { LoadedChatFormat } from "../../../domain/models/model-format.ts";
import { toDatum } from "../../../domain/training/datum.ts";
import { meanNll, type TrainingMetrics } from "../../../domain/training/metrics.ts";
import { groupAdvantages, isConstant } from "../../../domain/training/rl/advantages.ts";
import { collapseSigns, isCollapseWarning } from "../../../domain/training/rl/collapse.ts";
import { type Episode, type EpisodeGroup, targetExample, trainedTurns } from "../../../domain/training/rl/episode.ts";
import type { GrpoResult, GrpoSpec } from "../../../domain/training/rl/on-policy-spec.ts";
import { actionsOnly, policyData, withKlPenalty } from "../../../domain/training/rl/policy-datum.ts";
import { type EpisodeReward, rewardMetrics } from "../../../domain/training/rl/rewards/episode-reward.ts";
import { groupMetrics, replyMetrics } from "../../../domain/training/rl/rollout-metrics.ts";
import type { ResolvedSpec } from "../../../domain/training/training-spec.ts";
import type { Trainer } from "../../../ports/trainer.ts";
import { Datasets } from "../../data/datasets/datasets.ts";
import type { PreparedRun, RunKind, RunSpecChecker } from "../../runs/kinds.ts";
import type { RunContext } from "../../runs/run-context.ts";
import { ScorerLoader } from "../../scoring/scoring.ts";
import { openReference, type ReferenceModel } from "../reference-model.ts";
import { TrainingService } from "../training-service.ts";
import { type OnPolicyMethod, OnPolicyTraining, type PolicyBatch } from "./on-policy.ts";
import { openRewards, prepareRewards } from "./rewards.ts";

const MEAN_REWARD = "env/all/reward/total";

const NOTHING_LEARNED =
  "In every group, all rollouts earned the same reward, so nothing was learned from it. Read them with `tunesmith train " +
  "rollouts`. If none succeeds, raise group_size or max_tokens, give partial credit, or start from an sft checkpoint.";

/** Group relative policy optimisation: samples several replies per row, and makes the better ones likelier. */
@injectable()
export class GrpoKind implements RunKind<"grpo"> {
  readonly name = "grpo";
  readonly idPrefix = "e";

  constructor(
    @inject(TrainingService) private readonly training: TrainingService,
    @inject(OnPolicyTraining) private readonly onPolicy: OnPolicyTraining,
    @inject(ScorerLoader) private readonly scoring: ScorerLoader,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  prepare(written: GrpoSpec, checkSpec: RunSpecChecker): Promise<PreparedRun<ResolvedSpec<GrpoSpec>>> {
    return this.training.prepare(written, checkSpec, async (pinned) => {
      const { model, dataset } = pinned;
      const { spec, warnings } = await this.onPolicy.prepare(pinned);
      // Only a project's environment can give rewards of its own, and only that kind has a hash.
      const rewarded = { ...spec, environment: spec.environment?.hash };
      const rewards = await prepareRewards(rewarded, model, dataset, this.scoring, this.datasets);
      const models = { ...rewards.models, [spec.base_model]: model.pinned };
      return { spec: { ...spec, rewards: rewards.rewards }, models, warnings: [...warnings, ...rewards.warnings] };
    });
  }

  async execute(spec: ResolvedSpec<GrpoSpec>, run: RunContext): Promise<GrpoResult> {
    const model = await this.training.baseModel(spec, run);
    const rewards = await openRewards(spec, model, run, this.scoring);
    let reference: ReferenceModel | undefined;
    try {
      if (spec.kl_penalty_coef > 0) reference = await openReference(spec, model, run);
      const method: OnPolicyMethod = {
        async buildBatch(groups, trainer, planned) {
          const batch = batchFromRewards(spec, groups, await rewards.score(groups, trainer, planned));
          return reference ? withReferencePenalty(reference, spec, batch) : batch;
        },
        evaluate: async (groups, trainer) => ({
          ...rewardMetrics((await rewards.score(groups, trainer)).flat()),
          ...replyMetrics(groups.flat()),
          nll: await targetNll(groups.flat(), trainer, model, { maxLength: spec.max_length, signal: run.signal }),
        }),
        onStepMetrics: collapseMonitor(run),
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

function batchFromRewards(
  spec: GrpoSpec,
  groups: readonly EpisodeGroup[],
  rewards: readonly EpisodeReward[][],
): PolicyBatch {
  const totals = rewards.map((group) => group.map(({ total }) => total));
  const advantages = totals.map((group) => groupAdvantages(group, { normalize: spec.normalize_advantages }));
  const data = groups.flatMap((episodes, group) => {
    if (spec.drop_constant_groups && isConstant(totals[group] ?? [])) return [];
    return episodes.flatMap((episode, i) => {
      const advantage = advantages[group]?.[i] ?? null;
      return advantage === null ? [] : policyData(trainedTurns(episode, spec.train_on), advantage);
    });
  });
  const rolloutRewards = rewards.map((episodes, group) =>
    episodes.map(({ total, parts, error }, i) => {
      return { reward: total, rewards: parts, advantage: advantages[group]?.[i] ?? null, error };
    }),
  );
  return {
    data,
    rewards: rolloutRewards,
    metrics: { ...rewardMetrics(rewards.flat()), ...groupMetrics(totals), ...replyMetrics(groups.flat()) },
  };
}

async function withReferencePenalty(
  reference: ReferenceModel,
  spec: GrpoSpec,
  batch: PolicyBatch,
): Promise<PolicyBatch> {
  if (batch.data.length === 0) return batch;
  const penalty = { coefficient: spec.kl_penalty_coef, discount: spec.kl_discount_factor, centred: true };
  const { data, kl } = withKlPenalty(batch.data, await reference.logprobs(batch.data.map(actionsOnly)), penalty);
  return { ...batch, data, metrics: { ...batch.metrics, kl_policy_base: kl } };
}

async function everyGroupWasConstant(run: RunContext): Promise<boolean> {
  for await (const metrics of run.metrics()) if (metrics["env/all/by_group/frac_mixed"]) return false;
  return true;
}

/**
 * Returns a function that takes each step's metrics in order, and warns the first time that each sign of policy
 * collapse appears. A resumed run first replays its stored steps, so it ends with the same warnings as an uninterrupted
 * run.
 */
export function collapseMonitor(
  run: Pick<RunContext, "metricsAt" | "warn" | "retract">,
): (metrics: TrainingMetrics, step: number) => Promise<void> {
  const steps: TrainingMetrics[] = [];
  const raised = new Map<string, string>();
  async function see(metrics: TrainingMetrics): Promise<void> {
    steps.push(metrics);
    for (const [title, warning] of collapseSigns(steps)) {
      if (raised.has(title)) continue;
      raised.set(title, warning);
      await run.warn(warning);
    }
  }

  return async (metrics, step) => {
    if (steps.length === 0) {
      while (steps.length < step) await see((await run.metricsAt(steps.length)) ?? {});
      await run.retract((warning) => isCollapseWarning(warning) && ![...raised.values()].includes(warning));
    }
    await see(metrics);
  };
}

/** Returns the NLL of the rows' targets, as in SFT. No reward affects it, so it can reveal reward hacking. */
async function targetNll(
  episodes: readonly Episode[],
  trainer: Trainer,
  format: LoadedChatFormat,
  { maxLength, signal }: { maxLength?: number; signal: AbortSignal },
): Promise<number | null> {
  const withTargets = episodes.filter(({ problem, turns }) => problem.target !== null && turns.length === 1);
  const examples = await Promise.all(withTargets.map((episode) => targetExample(episode, format)));
  const data = examples.flatMap((example) => toDatum(example, maxLength) ?? []);
  return data.length > 0 ? meanNll(data, (await trainer.forward(data, { signal })).logprobs) : null;
}
