import type { Message } from "../../domain/chat/message.ts";
import { checkColumns } from "../../domain/data/datasets/columns.ts";
import type { Dataset } from "../../domain/data/datasets/dataset.ts";
import { DatasetChecker } from "../../domain/data/datasets/dataset-checker.ts";
import { trainingData } from "../../domain/data/datasets/examples.ts";
import { type DatasetFinding, nameRows } from "../../domain/data/datasets/findings.ts";
import type { SourceRow } from "../../domain/data/datasets/row.ts";
import { toChat } from "../../domain/data/datasets/row-chats.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import type { Datum } from "../../domain/training/datum.ts";
import type { SftSpec } from "../../domain/training/training-spec.ts";
import { specError } from "../../domain/validation.ts";
import { rowsError } from "../data/datasets/check-rows.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import type { RowReader, Surveyed } from "./training-rows.ts";

const SHORTEN = "Raise max_length, or shorten the text.";

/** A dataset's rows as tokens. They are rendered when needed and not kept, so a run holds only their ids. */
export class Examples implements RowReader {
  constructor(
    private readonly spec: SftSpec,
    private readonly format: LoadedChatFormat,
    readonly dataset: Dataset,
    private readonly datasets: Datasets,
  ) {}

  async data(ids: readonly number[]): Promise<Datum[]> {
    const { spec, format } = this;
    const rows = await this.datasets.rowsById(this.dataset, ids);
    return (await Promise.all(rows.map((row) => format.run(trainingData, row, spec, spec.max_length)))).flat();
  }

  chatOf(row: SourceRow): Message[] {
    return toChat(row, this.spec).messages;
  }

  /** Renders every row once. Refuses faulty rows, and names those that would teach nothing or look wrong. */
  async survey(signal?: AbortSignal): Promise<Surveyed> {
    const { spec, dataset } = this;
    checkColumns(spec.columns, dataset.columns);
    const survey = new DatasetChecker(spec, this.format, spec.max_length);
    const ids = selectRows(dataset.rows, spec);
    for await (const row of this.datasets.scan(dataset, ids, signal)) await survey.add(row);

    const findings = survey.findings.list();
    const skipped = findings.find(({ code }) => code === "nothing_to_learn");
    const marked = findings.find(({ code }) => code === "marked_untrained");
    const faulty = ids.length - survey.usable.length - (skipped?.count ?? 0) - (marked?.count ?? 0);
    if (faulty > 0) {
      const rows = findings.flatMap(({ severity, rows }) => (severity === "error" ? rows : []));
      throw rowsError(faulty, rows);
    }
    if (skipped && survey.usable.length === 0) {
      throw specError("max_length", `every row has ${this.nothing()}: ${named(skipped)}. ${SHORTEN}`);
    }
    if (survey.usable.length === 0) {
      throw specError("dataset", "every row is marked as a reply not to learn. Add rows with good replies.");
    }
    return {
      usable: survey.usable,
      warnings: [...findings.map((each) => this.warning(each)), ...(await survey.warnings())],
    };
  }

  private warning(finding: DatasetFinding): string {
    const { code, summary, rows } = finding;
    if (code === "nothing_to_learn") return `Skipping ${named(finding)} with ${this.nothing()}. ${SHORTEN}`;
    if (code === "marked_untrained") return `Skipping ${named(finding)} marked as a reply not to learn.`;
    if (code === "cut") {
      return `max_length (${this.spec.max_length}) cuts off the end of the reply in ${named(finding)}. ${SHORTEN}`;
    }
    return `${summary}: ${named(finding)}. In the first, ${rows[0]?.details.join(" ")}`;
  }

  private nothing(): string {
    const { max_length, train_on } = this.spec;
    return `nothing to learn ${max_length ? `within max_length (${max_length}) ` : ""}under train_on: ${train_on}`;
  }
}

function named({ rows, count }: DatasetFinding): string {
  const lines = rows.map(({ line }) => line);
  return nameRows(lines, count);
}
