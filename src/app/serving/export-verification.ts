import { inject, injectable } from "inversify";
import { pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { type EvalTask, namedTask } from "../../domain/evaluation/eval-spec.ts";
import { weightFormatOf } from "../../domain/models/export.ts";
import type { TrainingRun } from "../../domain/runs/run.ts";
import type { Verification, VerificationRequest } from "../../domain/serving/export/verification.ts";
import { isScorer, rewardOptionsOf } from "../../domain/training/rl/rewards/reward-spec.ts";
import { scorerOf } from "../../domain/tuning/tune-spec.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { derive } from "../data/datasets/derive.ts";
import { rowsOfRun } from "../evaluation/rows-of-run.ts";
import { ExportedSamplers } from "../models/exported-samplers.ts";
import { Models } from "../models/models.ts";
import { TOKENS } from "../tokens.ts";

/** `exact` suits labels and short answers, and chrF shows a change in longer replies, which are seldom exact. */
const TEXT_SCORERS: EvalTask["scorers"] = ["exact", "chrf"];

/** Plans the two evals that show what an export changes, on rows that the model was not trained on. */
@injectable()
export class ExportVerification {
  constructor(
    @inject(Models) private readonly models: Models,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(ExportedSamplers) private readonly exports: ExportedSamplers,
  ) {}

  /** Starts no run. Rows that `test_size` held out are saved as a dataset, so that an eval can name them. */
  async plan({ limit, ...request }: VerificationRequest, signal?: AbortSignal): Promise<Verification> {
    const { model } = request;
    const { tuned } = await this.exports.pin(await this.models.pin(model), request);
    const run = (await this.models.lineage(model))?.run;
    const task =
      (tuned && (await this.testOfTune(tuned.run))) ?? (run && (await this.testOfTraining(model, run, signal)));
    const { format, dtype } = weightFormatOf(request);
    if (!task) {
      throw new TunesmithError(
        "invalid_request",
        `${model} has no held-out rows with answers to verify it on. Train it with test_size, test_dataset or evals. ` +
          `Or run any eval twice, once with \`export: {format: ${format}, dtype: ${dtype}}\`, and compare the two runs.`,
      );
    }
    // Sampled replies would differ by chance.
    const generation = { ...task.generation, temperature: 0 };
    const baseline = {
      kind: "eval",
      model,
      ...task,
      generation,
      repeats: 1,
      reducer: "mean",
      limit: limit ?? task.limit,
    } as const;
    return { baseline, candidate: { ...baseline, export: { format, dtype } } };
  }

  private async testOfTune(id: string): Promise<EvalTask | undefined> {
    const run = await this.runs.find(id);
    if (run?.kind !== "tune" || !run.result) return undefined;
    return { dataset: run.result.datasets.test, columns: run.spec.columns, scorers: [scorerOf(run.spec)] };
  }

  /** The run's held-out rows, if a reply to them can be scored, and otherwise the first of its evals. */
  private async testOfTraining(model: string, run: TrainingRun, signal?: AbortSignal): Promise<EvalTask | undefined> {
    const { spec } = run;
    const scoring = spec.test_dataset !== undefined || spec.test_size > 0 ? scoringOf(run) : undefined;
    if (!scoring) return spec.evals?.map(namedTask)[0];
    const { reader, ids } = (await rowsOfRun(spec, await this.models.format(model), this.datasets, signal)).test;
    const source = pinnedRef(reader.dataset);
    if (ids.length === reader.dataset.rows) return { ...scoring, dataset: source };
    const steps = [{ type: "rows" as const, ids: ids.toSorted((a, b) => a - b) }];
    const recipe = { name: `${run.id}-held-out`, sources: [{ dataset: source, steps: [] }], steps, seed: 0 };
    const { dataset } = await derive(this.datasets, { ...recipe, dry_run: false }, signal);
    return dataset ? { ...scoring, dataset: pinnedRef(dataset) } : undefined;
  }
}

/** How to score a reply to one of a run's rows. Undefined for raw text, an environment, or rows with no answer. */
function scoringOf({ spec }: TrainingRun): EvalTask | undefined {
  if (spec.kind === "sft") {
    return spec.columns?.text === undefined ? { columns: spec.columns, scorers: TEXT_SCORERS } : undefined;
  }
  if (spec.kind === "dpo") {
    const { input, chosen: target } = spec.columns ?? {};
    return input === undefined ? undefined : { columns: { input, target }, scorers: TEXT_SCORERS };
  }
  if (spec.environment) return undefined;
  const task = { columns: spec.columns, generation: { max_tokens: spec.generation.max_tokens } };
  if (spec.kind === "distill") return spec.columns?.target ? { ...task, scorers: TEXT_SCORERS } : undefined;
  const scorers = spec.rewards
    .map(rewardOptionsOf)
    .flatMap(({ weight, ...options }) => (weight > 0 && isScorer(options) ? [options] : []));
  return scorers.length > 0 ? { ...task, scorers, max_cost: spec.max_cost } : undefined;
}
