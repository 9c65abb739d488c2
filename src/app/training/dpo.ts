import { inject, injectable } from "inversify";
import { TunesmithError } from "../../domain/errors.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import type { Datum } from "../../domain/training/datum.ts";
import { preferenceDefaults } from "../../domain/training/default-hyperparameters.ts";
import { dpoMetrics, interleave, linearSurrogate, scorePairs } from "../../domain/training/dpo.ts";
import type { DpoResult, DpoSpec } from "../../domain/training/dpo-spec.ts";
import { CROSS_ENTROPY, totalLoss } from "../../domain/training/loss.ts";
import type { Resolved } from "../../domain/training/training-spec.ts";
import type { PassResult } from "../../ports/trainer.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import type { CheckSpec, PreparedRun, RunKind } from "../runs/kinds.ts";
import type { RunContext } from "../runs/run-context.ts";
import { Pairs } from "./pairs.ts";
import { openReference } from "./reference.ts";
import { Training } from "./training.ts";
import type { Objective } from "./training-loop.ts";
import { planBatches, type TrainingRows, trainingRows } from "./training-rows.ts";

/** Room for a server that adds up in float32. */
const LOSS_TOLERANCE = 1e-3;

/** Direct preference optimization: makes each chosen reply likelier than the rejected one, relative to the start. */
@injectable()
export class DpoKind implements RunKind<"dpo"> {
  readonly name = "dpo";
  readonly idPrefix = "e";

  constructor(
    @inject(Training) private readonly training: Training,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  prepare(written: DpoSpec, checkSpec: CheckSpec): Promise<PreparedRun<Resolved<DpoSpec>>> {
    return this.training.prepare(written, checkSpec, async ({ spec: pinned, model }) => {
      const rows = await pairRows(pinned, model, this.datasets);
      const defaults = preferenceDefaults(rows.train.ids.length, model.pinned.base.source, model.profile);
      const spec = await this.training.settle(pinned, defaults, rows.train.ids);
      return { spec, models: { [spec.base_model]: model.pinned }, warnings: rows.warnings };
    });
  }

  async execute(spec: Resolved<DpoSpec>, run: RunContext): Promise<DpoResult> {
    const { signal } = run;
    const model = await this.training.baseModel(spec, run);
    const { train: training, test, survey } = await pairRows(spec, model, this.datasets, signal);
    const heldOut = await test.reader.data(test.ids);
    const reference = await openReference(spec, model, run);
    let heldOutReference: PassResult["logprobs"] | undefined;
    let backendChecked = false;

    const objective: Objective<number> = {
      plan: planBatches(training.ids, spec),
      async backward(trainer, { rows }) {
        const batch = await training.reader.data(rows);
        const data = interleave(batch);
        const [policy, fixed] = await Promise.all([trainer.forward(data, { signal }), reference.logprobs(data)]);
        const scored = scorePairs(batch, policy.logprobs, fixed);
        const surrogate = linearSurrogate(scored, spec.beta);
        const pass = trainer.forwardBackward(surrogate, { signal });
        if (!backendChecked) checkPlainSum(surrogate, await pass, model.pinned.provider);
        backendChecked = true;
        const num_tokens = data.reduce((sum, { input }) => sum + input.length, 0);
        return { metrics: pass.then(() => ({ ...dpoMetrics(scored, spec.beta), num_tokens })) };
      },
      async evaluate(trainer) {
        if (heldOut.length === 0) return {};
        const data = interleave(heldOut);
        heldOutReference ??= await reference.logprobs(data);
        const { logprobs } = await trainer.forward(data, { signal });
        const metrics = dpoMetrics(scorePairs(heldOut, logprobs, heldOutReference), spec.beta);
        return Object.fromEntries(Object.entries(metrics).map(([name, value]) => [`test/${name}`, value]));
      },
    };
    const { metrics, ...trained } = await this.training
      .train(spec, model, objective, run)
      .finally(() => reference.close());
    return {
      ...trained,
      dpo_loss: metrics.dpo_loss ?? null,
      test_dpo_loss: metrics["test/dpo_loss"] ?? null,
      test_accuracy: metrics["test/accuracy"] ?? null,
      test_margin: metrics["test/margin"] ?? null,
      test_likelihood_accuracy: metrics["test/likelihood_accuracy"] ?? null,
      counts: survey.counts,
    };
  }
}

function pairRows(
  spec: DpoSpec,
  format: LoadedChatFormat,
  datasets: Datasets,
  signal?: AbortSignal,
): Promise<TrainingRows<Pairs>> {
  return trainingRows(spec, datasets, (each, dataset) => new Pairs(each, format, dataset, datasets), signal);
}

/**
 * The surrogate has DPO's gradient only if the back end takes the weights as they are. SkyRL divides each sequence by
 * the sum of its weights or by 1e-9, whichever is more, which multiplies the rejected side by a billion.
 */
function checkPlainSum(data: readonly Datum[], pass: PassResult, provider: string): void {
  const expected = totalLoss(CROSS_ENTROPY, data, pass.logprobs);
  // The two sides nearly cancel, so the total is no measure of how much rounding to expect.
  const unsigned = data.map((datum) => ({ ...datum, weights: datum.weights.map(Math.abs) }));
  const differs = Math.abs(pass.loss - expected) > LOSS_TOLERANCE * totalLoss(CROSS_ENTROPY, unsigned, pass.logprobs);
  if (!pass.lossInferred && !differs) return;
  const sign = pass.lossInferred
    ? "reports no total loss, like SkyRL, which rescales each sequence's weights"
    : `reports a loss of ${pass.loss} where the weighted sum is ${expected}, so it rescales the weights`;
  throw new TunesmithError(
    "unsupported_model",
    `The back end "${provider}" ${sign}. DPO's gradient would be wrong there, so no step was taken. ` +
      "Use `local`, hosted Tinker or another tunesmith.",
  );
}
