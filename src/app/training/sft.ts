import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import type { TrainingResult } from "../../domain/runs/results.ts";
import { supervisedDefaults } from "../../domain/training/default-hyperparameters.ts";
import { testMetrics, trainMetrics } from "../../domain/training/metrics.ts";
import { type Resolved, type SftSpec, sftSpecSchema } from "../../domain/training/training-spec.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import type { RunKind } from "../runs/run-kind.ts";
import { Examples } from "./examples.ts";
import { type Objective, train } from "./training-loop.ts";
import type { TrainingRows } from "./training-rows.ts";
import { planBatches, trainingRows } from "./training-rows.ts";
import { resolveTraining, settleTraining } from "./training-setup.ts";

/** Supervised fine-tuning: cross-entropy on the tokens that `train_on` selects. */
export const sft: RunKind<SftSpec, Resolved<SftSpec>> = {
  idPrefix: "e",
  schema: sftSpecSchema,

  async prepare(written, tools) {
    const { spec: pinned, model } = await resolveTraining(written, tools);
    const rows = await exampleRows(pinned, model, tools.datasets);
    const defaults = supervisedDefaults(rows.train.ids.length, model.pinned.base.source, model.profile);
    const spec = await settleTraining(pinned, defaults, rows.train.ids, tools.models);
    return { spec, models: { [spec.base_model]: model.pinned }, warnings: rows.warnings };
  },

  async execute(spec, run, { models, datasets }): Promise<TrainingResult> {
    const model = await models.load(await run.model(spec.base_model), run.fetching);
    const { train: training, test } = await exampleRows(spec, model, datasets, run.signal);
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
    const { metrics, ...trained } = await train(spec, model, objective, run);
    return { ...trained, train_mean_nll: metrics.train_mean_nll ?? null, test_nll: metrics["test/nll"] ?? null };
  },
};

function exampleRows(
  spec: SftSpec,
  model: LoadedChatFormat,
  datasets: Datasets,
  signal?: AbortSignal,
): Promise<TrainingRows<Examples>> {
  return trainingRows(spec, datasets, (each, dataset) => new Examples(each, model, dataset, datasets), signal);
}
