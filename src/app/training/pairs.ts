import type { Message } from "../../domain/chat/message.ts";
import type { Dataset } from "../../domain/data/datasets/dataset.ts";
import { nameRows } from "../../domain/data/datasets/findings.ts";
import type { PreferencePair } from "../../domain/data/datasets/preferences.ts";
import { checkPairColumns, toPairOfChats } from "../../domain/data/datasets/preferences.ts";
import type { SourceRow } from "../../domain/data/datasets/row.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import type { Datum } from "../../domain/training/datum.ts";
import type { DpoSpec, PairCounts } from "../../domain/training/dpo-spec.ts";
import { type RenderedPair, renderPair } from "../../domain/training/pair-data.ts";
import { specError } from "../../domain/validation.ts";
import { checkRows } from "../data/datasets/check-rows.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import type { RowReader, Surveyed } from "./training-rows.ts";

/** The lines of the rows, by what became of them. */
type Lines = Record<RenderedPair["outcome"], number[]>;

/** A dataset's preferences as tokens. They are rendered when needed and not kept, so a run holds only their ids. */
export class Pairs implements RowReader {
  constructor(
    private readonly spec: DpoSpec,
    private readonly format: LoadedChatFormat,
    readonly dataset: Dataset,
    private readonly datasets: Datasets,
  ) {}

  async data(ids: readonly number[]): Promise<PreferencePair<Datum>[]> {
    const rows = await this.datasets.rowsById(this.dataset, ids);
    const rendered = await Promise.all(rows.map((row) => this.format.run(renderPair, row, this.spec)));
    return rendered.flatMap(({ pair }) => pair ?? []);
  }

  chatOf(row: SourceRow): Message[] {
    return toPairOfChats(row, this.spec.columns)?.chosen ?? [];
  }

  /** Renders every row once. Refuses faulty rows, and names those that are skipped or cut. */
  async survey(signal?: AbortSignal): Promise<Surveyed & { counts: PairCounts }> {
    const { spec, dataset } = this;
    checkPairColumns(spec.columns, dataset.columns);
    const usable: number[] = [];
    const lines: Lines = { whole: [], cut: [], tied: [], identical: [], too_long: [] };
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

  private warnings({ tied, identical, too_long, cut }: Lines): string[] {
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
