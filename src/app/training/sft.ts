import { inject, injectable } from "inversify";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import type { TrainingResult } from "../../domain/runs/results.ts";
import { supervisedDefaults } from "../../domain/training/default-hyperparameters.ts";
import { testMetrics, trainMetrics } from "../../domain/training/metrics.ts";
import type { Resolved, SftSpec } from "../../domain/training/training-spec.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import type { CheckSpec, PreparedRun, RunKind } from "../runs/kinds.ts";
import type { RunContext } from "../runs/run-context.ts";
import { Examples } from "./examples.ts";
import { Training } from "./training.ts";
import type { Objective } from "./training-loop.ts";
import { planBatches, type TrainingRows, trainingRows } from "./training-rows.ts";

/** Supervised fine-tuning: cross-entropy on the tokens that `train_on` selects. */
@injectable()
export class SftKind implements RunKind<"sft"> {
  readonly name = "sft";
  readonly idPrefix = "e";

  constructor(
    @inject(Training) private readonly training: Training,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  prepare(written: SftSpec, checkSpec: CheckSpec): Promise<PreparedRun<Resolved<SftSpec>>> {
    return this.training.prepare(written, checkSpec, async ({ spec: pinned, model }) => {
      const rows = await exampleRows(pinned, model, this.datasets);
      const defaults = supervisedDefaults(rows.train.ids.length, model.pinned.base.source, model.profile);
      const spec = await this.training.settle(pinned, defaults, rows.train.ids);
      return { spec, models: { [spec.base_model]: model.pinned }, warnings: rows.warnings };
    });
  }

  async execute(spec: Resolved<SftSpec>, run: RunContext): Promise<TrainingResult> {
    const model = await this.training.baseModel(spec, run);
    const { train: training, test } = await exampleRows(spec, model, this.datasets, run.signal);
    const heldOut = await test.reader.data(test.ids);

    const objective: Objective<number> = {
      plan: planBatches(training.ids, spec),
      async backward(trainer, { rows }) {
        const data = await training.reader.data(rows);
        const pass = trainer.forwardBackward(data, { signal: run.signal });
        return { metrics: pass.then(({ logprobs }) => trainMetrics(data, logprobs, model.profile)) };
      },
      async evaluate(trainer) {
        if (heldOut.length === 0) return {};
        return testMetrics(heldOut, (await trainer.forward(heldOut, { signal: run.signal })).logprobs, model.profile);
      },
    };
    const { metrics, ...trained } = await this.training.train(spec, model, objective, run);
    return { ...trained, train_mean_nll: metrics.train_mean_nll ?? null, test_nll: metrics["test/nll"] ?? null };
  }
}

function exampleRows(
  spec: SftSpec,
  model: LoadedChatFormat,
  datasets: Datasets,
  signal?: AbortSignal,
): Promise<TrainingRows<Examples>> {
  return trainingRows(spec, datasets, (each, dataset) => new Examples(each, model, dataset, datasets), signal);
}
