import { inject, injectable } from "inversify";
import type { Message } from "../../domain/chat/message.ts";
import { nameRows } from "../../domain/data/datasets/findings.ts";
import { checkPairColumns, type PreferencePair, toPairOfChats } from "../../domain/data/datasets/preferences.ts";
import type { SourceRow } from "../../domain/data/datasets/row.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import type { Datum } from "../../domain/training/datum.ts";
import { preferenceDefaults } from "../../domain/training/default-hyperparameters.ts";
import { dpoMetrics, interleave, linearSurrogate, scorePairs } from "../../domain/training/dpo.ts";
import type { DpoResult, DpoSpec, PairCounts } from "../../domain/training/dpo-spec.ts";
import { CROSS_ENTROPY, totalLoss } from "../../domain/training/loss.ts";
import { type RenderedPair, renderPair } from "../../domain/training/pair-data.ts";
import type { ResolvedSpec } from "../../domain/training/training-spec.ts";
import { specError } from "../../domain/validation.ts";
import type { ForwardPassResult } from "../../ports/trainer.ts";
import { checkRows } from "../data/datasets/check-rows.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import type { PreparedRun, RunKind, RunSpecChecker } from "../runs/kinds.ts";
import type { RunContext } from "../runs/run-context.ts";
import { openReference } from "./reference-model.ts";
import type { TrainingObjective } from "./training-loop.ts";
import { planBatches, RowReader, type RowValidation, trainingRows } from "./training-rows.ts";
import { TrainingService } from "./training-service.ts";

/** The relative error allowed in a reported loss, because a server may sum it in float32. */
const LOSS_TOLERANCE = 1e-3;

/** Direct preference optimization: makes each chosen reply likelier than the rejected one, relative to the start. */
@injectable()
export class DpoKind implements RunKind<"dpo"> {
  readonly name = "dpo";
  readonly idPrefix = "e";

  constructor(
    @inject(TrainingService) private readonly training: TrainingService,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  prepare(written: DpoSpec, checkSpec: RunSpecChecker): Promise<PreparedRun<ResolvedSpec<DpoSpec>>> {
    return this.training.prepare(written, checkSpec, async ({ spec: pinned, model }) => {
      const rows = await trainingRows(DpoRowReader, pinned, model, this.datasets);
      const defaults = preferenceDefaults(rows.train.ids.length, model.pinned.base.source, model.profile);
      const spec = await this.training.applyDefaults(pinned, defaults, rows.train.ids);
      return { spec, models: { [spec.base_model]: model.pinned }, warnings: rows.warnings };
    });
  }

  async execute(spec: ResolvedSpec<DpoSpec>, run: RunContext): Promise<DpoResult> {
    const { signal } = run;
    const model = await this.training.baseModel(spec, run);
    const { train: training, test, validation } = await trainingRows(DpoRowReader, spec, model, this.datasets, signal);
    const heldOut = await test.reader.data(test.ids);
    const reference = await openReference(spec, model, run);
    let heldOutReference: ForwardPassResult["logprobs"] | undefined;
    let backendChecked = false;

    const objective: TrainingObjective<number> = {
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
      counts: validation.counts,
    };
  }
}

/**
 * Refuses a back end whose loss is not the plain weighted sum, because the surrogate loss would not have DPO's gradient
 * there. For example, SkyRL divides each sequence by the sum of its weights or by 1e-9, whichever is larger, which
 * multiplies the rejected reply's gradient by a billion.
 */
function checkPlainSum(data: readonly Datum[], pass: ForwardPassResult, provider: string): void {
  const expected = totalLoss(CROSS_ENTROPY, data, pass.logprobs);
  // The chosen and rejected terms nearly cancel, so the tolerance is scaled by the loss with absolute weights.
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

/** The line numbers of a preference dataset's rows, grouped by the outcome of rendering them. */
type LinesByOutcome = Record<RenderedPair["outcome"], number[]>;

/** Reads a dataset's rows as tokenized preference pairs. */
export class DpoRowReader extends RowReader<DpoSpec> {
  async data(ids: readonly number[]): Promise<PreferencePair<Datum>[]> {
    const rows = await this.datasets.rowsById(this.dataset, ids);
    const rendered = await Promise.all(rows.map((row) => this.format.run(renderPair, row, this.spec)));
    return rendered.flatMap(({ pair }) => pair ?? []);
  }

  chatOf(row: SourceRow): Message[] {
    return toPairOfChats(row, this.spec.columns)?.chosen ?? [];
  }

  async validate(signal?: AbortSignal): Promise<RowValidation & { counts: PairCounts }> {
    const { spec, dataset } = this;
    checkPairColumns(spec.columns, dataset.columns);
    const usable: number[] = [];
    const lines: LinesByOutcome = { whole: [], cut: [], tied: [], identical: [], too_long: [] };
    await checkRows(this.datasets.scan(dataset, selectRows(dataset.rows, spec), signal), async (row) => {
      const { outcome, pair } = await this.format.run(renderPair, row, spec);
      lines[outcome].push(row.line);
      if (pair) usable.push(row.id);
    });
    const warnings = this.warnings(lines);
    if (usable.length === 0) throw specError("dataset", `no row states a usable preference. ${warnings.join(" ")}`);
    const { cut, tied, identical, too_long } = lines;
    const skipped = { tied: tied.length, identical: identical.length, too_long: too_long.length };
    return { usable, counts: { used: usable.length, cut: cut.length, ...skipped }, warnings };
  }

  private warnings({ tied, identical, too_long, cut }: LinesByOutcome): string[] {
    const limit = `max_length (${this.spec.max_length})`;
    const advice = "Raise max_length, or shorten the text.";
    return [
      tied.length > 0 && `Skipping ${nameRows(tied)} labelled as a tie.`,
      identical.length > 0 && `Skipping ${nameRows(identical)} whose two replies are the same.`,
      too_long.length > 0 && `Skipping ${nameRows(too_long)} whose replies do not differ within ${limit}. ${advice}`,
      cut.length > 0 && `${limit} cuts off the end of a reply in ${nameRows(cut)}. ${advice}`,
    ].filter((warning) => warning !== false);
  }
}
