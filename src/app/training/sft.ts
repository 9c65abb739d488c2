import { inject, injectable } from "inversify";
import type { Message } from "../../domain/chat/message.ts";
import { checkColumns } from "../../domain/data/datasets/columns.ts";
import { DatasetChecker } from "../../domain/data/datasets/dataset-checker.ts";
import { trainingData } from "../../domain/data/datasets/examples.ts";
import { type DatasetFinding, nameRows } from "../../domain/data/datasets/findings.ts";
import type { SourceRow } from "../../domain/data/datasets/row.ts";
import { toChat } from "../../domain/data/datasets/row-chats.ts";
import type { TrainingResult } from "../../domain/runs/results.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import type { Datum } from "../../domain/training/datum.ts";
import { supervisedDefaults } from "../../domain/training/default-hyperparameters.ts";
import { testMetrics, trainMetrics } from "../../domain/training/metrics.ts";
import type { ResolvedSpec, SftSpec } from "../../domain/training/training-spec.ts";
import { specError } from "../../domain/validation.ts";
import { rowsError } from "../data/datasets/check-rows.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import type { PreparedRun, RunKind, RunSpecChecker } from "../runs/kinds.ts";
import type { RunContext } from "../runs/run-context.ts";
import type { TrainingObjective } from "./training-loop.ts";
import { planBatches, RowReader, type RowValidation, trainingRows } from "./training-rows.ts";
import { TrainingService } from "./training-service.ts";

/** Supervised fine-tuning: cross-entropy on the tokens that `train_on` selects. */
@injectable()
export class SftKind implements RunKind<"sft"> {
  readonly name = "sft";
  readonly idPrefix = "e";

  constructor(
    @inject(TrainingService) private readonly training: TrainingService,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  prepare(written: SftSpec, checkSpec: RunSpecChecker): Promise<PreparedRun<ResolvedSpec<SftSpec>>> {
    return this.training.prepare(written, checkSpec, async ({ spec: pinned, model }) => {
      const rows = await trainingRows(SftRowReader, pinned, model, this.datasets);
      const defaults = supervisedDefaults(rows.train.ids.length, model.pinned.base.source, model.profile);
      const spec = await this.training.applyDefaults(pinned, defaults, rows.train.ids);
      return { spec, models: { [spec.base_model]: model.pinned }, warnings: rows.warnings };
    });
  }

  async execute(spec: ResolvedSpec<SftSpec>, run: RunContext): Promise<TrainingResult> {
    const model = await this.training.baseModel(spec, run);
    const { train: training, test } = await trainingRows(SftRowReader, spec, model, this.datasets, run.signal);
    const heldOut = await test.reader.data(test.ids);

    const objective: TrainingObjective<number> = {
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

const SHORTEN = "Raise max_length, or shorten the text.";

/** Reads a dataset's rows as tokenized SFT examples. */
export class SftRowReader extends RowReader<SftSpec> {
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
