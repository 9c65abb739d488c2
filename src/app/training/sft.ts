import { inject, injectable } from "inversify";
import type { Message } from "../../domain/chat/message.ts";
import { byKey, definedEntries, range } from "../../domain/collections.ts";
import { checkColumns } from "../../domain/data/datasets/columns.ts";
import { DatasetChecker } from "../../domain/data/datasets/dataset-checker.ts";
import { type ExampleSettings, forChats, textColumnOf, trainingData } from "../../domain/data/datasets/examples.ts";
import { type DatasetFinding, nameRows } from "../../domain/data/datasets/findings.ts";
import type { SourceRow } from "../../domain/data/datasets/row.ts";
import { toChat } from "../../domain/data/datasets/row-chats.ts";
import { orUndefined } from "../../domain/errors.ts";
import type { Renderer } from "../../domain/models/renderers/renderer.ts";
import type { TrainingResult } from "../../domain/runs/results.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import type { Datum } from "../../domain/training/datum.ts";
import { supervisedDefaults } from "../../domain/training/default-hyperparameters.ts";
import { testMetrics, trainMetrics } from "../../domain/training/metrics.ts";
import { DEFAULT_BLOCK_LENGTH } from "../../domain/training/text/packed-text.ts";
import type { ResolvedSpec, SftSpec } from "../../domain/training/training-spec.ts";
import { specError } from "../../domain/validation.ts";
import { rowsError } from "../data/datasets/check-rows.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import type { LoadedModel } from "../models/models.ts";
import type { PreparedRun, RunKind, RunSpecChecker } from "../runs/kinds.ts";
import type { RunContext } from "../runs/run-context.ts";
import { TextObjective, trainingText } from "./raw-text.ts";
import type { TrainingObjective } from "./training-loop.ts";
import { planBatches, RowReader, type RowValidation, type TrainingRows, trainingRows } from "./training-rows.ts";
import { TrainingService } from "./training-service.ts";

/** Supervised fine-tuning: cross-entropy on the tokens that `train_on` selects, or on all those of raw text. */
@injectable()
export class SftKind implements RunKind<"sft"> {
  readonly name = "sft";
  readonly idPrefix = "e";
  /** The rows last checked with each renderer. A run that starts in the process that took it need not check again. */
  private readonly checked = new WeakMap<Renderer, { settings: string; rows: TrainingRows<SftRowReader> }>();

  constructor(
    @inject(TrainingService) private readonly training: TrainingService,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  async prepare(written: SftSpec, checkSpec: RunSpecChecker): Promise<PreparedRun<ResolvedSpec<SftSpec>>> {
    // A missing dataset is reported later, where the reason may be a pipeline that has not been run.
    const dataset = await orUndefined(this.datasets.get(written.dataset), "unknown_dataset");
    const text = textColumnOf(written, dataset?.columns ?? []);
    if (text !== undefined) return this.prepareText(written, text, checkSpec);
    return this.training.prepare(written, checkSpec, async ({ spec: pinned, model }) => {
      const rows = await trainingRows(SftRowReader, forChats(pinned), model, this.datasets);
      const defaults = supervisedDefaults(rows.train.ids.length, model.pinned.base.source, model.profile);
      const spec = await this.training.applyDefaults(pinned, defaults, rows.train.ids);
      this.checked.set(model.renderer, { settings: rowSettings(spec), rows });
      return { spec, models: { [spec.base_model]: model.pinned }, warnings: rows.warnings };
    });
  }

  async execute(spec: ResolvedSpec<SftSpec>, run: RunContext): Promise<TrainingResult> {
    const model = await this.training.baseModel(spec, run);
    if (spec.columns?.text === undefined)
      return this.train(spec, model, await this.chatObjective(spec, model, run), run);
    const text = await trainingText(spec, spec.columns.text, model, this.datasets, run.signal);
    const objective = new TextObjective(text, spec, model, run);
    const result = await this.train(spec, model, objective, run);
    const perplexity = await objective.perplexity();
    return { ...result, ...(perplexity && { perplexity }) };
  }

  private prepareText(
    written: SftSpec,
    text: string,
    checkSpec: RunSpecChecker,
  ): Promise<PreparedRun<ResolvedSpec<SftSpec>>> {
    const named: SftSpec = { ...written, columns: { text }, max_length: written.max_length ?? DEFAULT_BLOCK_LENGTH };
    return this.training.prepare(named, checkSpec, async ({ spec: pinned, model }) => {
      const { train, warnings } = await trainingText(pinned, text, model, this.datasets);
      const forRows = supervisedDefaults(train.blockCount, model.pinned.base.source, model.profile);
      // A block has far more trained tokens than a chat, and repeated text is soon learned by heart.
      const defaults = { ...forRows, epochs: 1, batch_size: forRows.batch_size / 2 };
      const spec = await this.training.applyDefaults(pinned, defaults, range(train.blockCount));
      return { spec, models: { [spec.base_model]: model.pinned }, warnings };
    });
  }

  private async chatObjective(
    spec: ResolvedSpec<SftSpec>,
    model: LoadedModel,
    run: RunContext,
  ): Promise<TrainingObjective<number>> {
    const checked = this.checked.get(model.renderer);
    const { train: training, test } =
      checked?.settings === rowSettings(spec)
        ? checked.rows
        : await trainingRows(SftRowReader, forChats(spec), model, this.datasets, run.signal);
    const heldOut = await test.reader.data(test.ids);

    return {
      plan: planBatches(training.ids, spec),
      async backward(trainer, { rows }) {
        const data = await training.reader.data(rows);
        const pass = trainer.forwardBackward(data, { roughLogprobs: true, signal: run.signal });
        return { metrics: pass.then(({ logprobs }) => trainMetrics(data, logprobs, model.profile)) };
      },
      async evaluate(trainer) {
        if (heldOut.length === 0) return {};
        return testMetrics(heldOut, (await trainer.forward(heldOut, { signal: run.signal })).logprobs, model.profile);
      },
    };
  }

  private async train(
    spec: ResolvedSpec<SftSpec>,
    model: LoadedModel,
    objective: TrainingObjective<number>,
    run: RunContext,
  ): Promise<TrainingResult> {
    const { metrics, ...trained } = await this.training.train(spec, model, objective, run);
    return { ...trained, train_mean_nll: metrics.train_mean_nll ?? null, test_nll: metrics["test/nll"] ?? null };
  }
}

/** All of a spec that could bear on its rows. Its evals are left out, because they are pinned after the rows' check. */
function rowSettings({ evals: _, ...spec }: SftSpec): string {
  return JSON.stringify(definedEntries(spec).sort(byKey));
}

const SHORTEN = "Raise max_length, or shorten the text.";

/** Reads a dataset's rows as tokenized SFT examples. */
export class SftRowReader extends RowReader<Omit<SftSpec, "columns"> & ExampleSettings> {
  async data(ids: readonly number[]): Promise<Datum[]> {
    const { spec, format } = this;
    const rows = await this.datasets.rowsById(this.dataset, ids);
    return (await Promise.all(rows.map((row) => format.run(trainingData, row, spec, spec.max_length)))).flat();
  }

  chatOf(row: SourceRow): Message[] {
    return toChat(row, this.spec).messages;
  }

  async validate(signal?: AbortSignal): Promise<RowValidation> {
    const { spec, dataset } = this;
    checkColumns(spec.columns, dataset.columns);
    const checker = new DatasetChecker(spec, this.format, spec.max_length);
    const ids = selectRows(dataset.rows, spec);
    for await (const row of this.datasets.scan(dataset, ids, signal)) await checker.add(row);

    const findings = checker.findings.list();
    const skipped = findings.find(({ code }) => code === "nothing_to_learn");
    const marked = findings.find(({ code }) => code === "marked_untrained");
    const faulty = ids.length - checker.usable.length - (skipped?.count ?? 0) - (marked?.count ?? 0);
    if (faulty > 0) {
      const rows = findings.flatMap(({ severity, rows }) => (severity === "error" ? rows : []));
      throw rowsError(faulty, rows);
    }
    if (skipped && checker.usable.length === 0) {
      throw specError("max_length", `every row has ${this.nothingToLearn()}: ${rowsOfFinding(skipped)}. ${SHORTEN}`);
    }
    if (checker.usable.length === 0) {
      throw specError("dataset", "every row is marked as a reply not to learn. Add rows with good replies.");
    }
    return {
      usable: checker.usable,
      warnings: [...findings.map((each) => this.warning(each)), ...(await checker.warnings())],
    };
  }

  private warning(finding: DatasetFinding): string {
    const { code, summary, rows } = finding;
    if (code === "nothing_to_learn")
      return `Skipping ${rowsOfFinding(finding)} with ${this.nothingToLearn()}. ${SHORTEN}`;
    if (code === "marked_untrained") return `Skipping ${rowsOfFinding(finding)} marked as a reply not to learn.`;
    if (code === "cut") {
      return `max_length (${this.spec.max_length}) cuts off the end of the reply in ${rowsOfFinding(finding)}. ${SHORTEN}`;
    }
    return `${summary}: ${rowsOfFinding(finding)}. In the first, ${rows[0]?.details.join(" ")}`;
  }

  private nothingToLearn(): string {
    const { max_length, train_on } = this.spec;
    return `nothing to learn ${max_length ? `within max_length (${max_length}) ` : ""}under train_on: ${train_on}`;
  }
}

function rowsOfFinding({ rows, count }: DatasetFinding): string {
  const lines = rows.map(({ line }) => line);
  return nameRows(lines, count);
}
