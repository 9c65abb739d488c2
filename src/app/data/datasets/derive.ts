import { canonicalJson, normalizeForComparison } from "../../../domain/data/datasets/comparable.ts";
import { cellAt, conditionHolds, describeFailure } from "../../../domain/data/datasets/condition.ts";
import { pinnedRef, rowIds } from "../../../domain/data/datasets/dataset.ts";
import type { DeriveRequest, DeriveResult, StepRowCounts } from "../../../domain/data/datasets/derivation.ts";
import type { DeriveStep } from "../../../domain/data/datasets/recipe.ts";
import { findColumn, type SourceRow } from "../../../domain/data/datasets/row.ts";
import {
  REPLY_COLUMNS,
  selectColumns,
  stripReasoning,
  thinkPolicyViolation,
} from "../../../domain/data/datasets/row-edits.ts";
import { rowsToHoldOut, splitRows } from "../../../domain/data/datasets/split.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { Pcg64 } from "../../../domain/random.ts";
import { didYouMean } from "../../../domain/text/nearest.ts";
import type { Datasets } from "./datasets.ts";
import { fingerprint } from "./fingerprint.ts";
import { type DeriveSource, type RowRef, readRows } from "./row-refs.ts";
import { readSplitKeys } from "./split-keys.ts";

/** Steps that drop rows by content. A mix is balanced after the last of them, since they change its proportions. */
const FILTERS: readonly DeriveStep["type"][] = ["filter", "dedupe", "think"];

/** Runs a recipe. It works on row ids, and reads the rows themselves only to filter them and to store the result. */
export async function derive(datasets: Datasets, request: DeriveRequest, signal?: AbortSignal): Promise<DeriveResult> {
  const { name, dry_run, ...recipe } = request;
  const weights = recipe.sources.flatMap(({ weight }) => weight ?? []);
  if (weights.length > 0 && weights.length < recipe.sources.length) {
    throw new TunesmithError("invalid_request", "sources: give every source a weight, or none.");
  }
  const counts: StepRowCounts[] = [];
  const context = { datasets, counts, seed: recipe.seed, signal };
  const parts: RowSelection[] = [];
  const pinned: typeof recipe.sources = [];
  for (const written of recipe.sources) {
    const dataset = await datasets.get(written.dataset);
    const source: DeriveSource = { dataset, columns: dataset.columns, edits: [] };
    const refs = rowIds(dataset).map((id) => ({ source, id }));
    const part = new RowSelection([source], refs, context, pinnedRef(dataset));
    await part.run(written.steps);
    parts.push(part);
    pinned.push({ ...written, dataset: pinnedRef(dataset) });
  }

  const mix = new RowSelection(
    parts.flatMap(({ sources }) => sources),
    parts.flatMap(({ refs }) => refs),
    context,
  );
  const filtered = recipe.steps.findLastIndex(({ type }) => FILTERS.includes(type)) + 1;
  await mix.run(recipe.steps.slice(0, filtered));
  if (weights.length > 0) mix.balance(weights);
  await mix.run(recipe.steps.slice(filtered));

  const sources = mix.sources.map((source) => ({
    dataset: pinnedRef(source.dataset),
    available: source.dataset.rows,
    used: mix.refsOf(source).length,
  }));
  const outcome = { rows: mix.refs.length, sources, steps: counts };
  if (dry_run) return { dataset: null, ...outcome };
  if (outcome.rows === 0) {
    const last = counts.findLast(({ rows_in, rows_out }) => rows_in > 0 && rows_out === 0);
    const advice = "A dry run shows what each step drops, and why.";
    throw new TunesmithError("invalid_data", `No row is left after the ${last?.type} step. ${advice}`);
  }
  const origin = { type: "derived", ...recipe, sources: pinned } as const;
  return { dataset: await datasets.save({ name, origin, rows: mix.rows() }), ...outcome };
}

interface DeriveContext {
  readonly datasets: Datasets;
  readonly counts: StepRowCounts[];
  readonly seed: number;
  readonly signal: AbortSignal | undefined;
}

type DropCounts = StepRowCounts["dropped"];

/** The rows that remain after the recipe steps so far, from one source or from the mix of all sources. */
class RowSelection {
  constructor(
    readonly sources: readonly DeriveSource[],
    public refs: readonly RowRef[],
    private readonly context: DeriveContext,
    private readonly label: string | null = null,
  ) {}

  async run(steps: readonly DeriveStep[]): Promise<void> {
    for (const step of steps) {
      const before = this.refs.length;
      if (step.type === "split") await this.split(step);
      else this.record(step.type, before, await this.apply(step));
    }
  }

  /** Samples each source down to its weight, and shuffles, so that a later `take` keeps the proportions too. */
  balance(weights: readonly number[]): void {
    const before = this.refs.length;
    const random = new Pcg64(this.context.seed);
    const groups = this.sources.map((source) => this.refsOf(source));
    const sizes = groups.map(({ length }) => length);
    const quotas = balancedCounts(sizes, weights);
    const chosen = groups.flatMap((refs, i) => random.shuffle(refs).slice(0, quotas[i]));
    this.record("balance", before, this.keep(random.shuffle(chosen), "over its source's share"));
  }

  refsOf(source: DeriveSource): RowRef[] {
    return this.refs.filter((ref) => ref.source === source);
  }

  /** The remaining rows, with line numbers counted from 1 as they would be in a JSONL export. */
  async *rows(): AsyncGenerator<SourceRow> {
    let line = 0;
    for await (const [, { values }] of this.read()) yield { line: ++line, values };
  }

  private async apply(step: Exclude<DeriveStep, { type: "split" }>): Promise<DropCounts> {
    const { seed } = this.context;
    switch (step.type) {
      case "shuffle":
        this.refs = new Pcg64(seed).shuffle(this.refs);
        return {};
      case "take":
        return this.keep(this.refs.slice(0, step.count), `after the first ${step.count}`);
      case "skip":
        return this.keep(this.refs.slice(step.count), `among the first ${step.count}`);
      case "rows": {
        const ids = new Set(step.ids);
        return this.keep(
          this.refs.filter((_, i) => ids.has(i)),
          "not among the listed rows",
        );
      }
      case "select":
        this.requireColumns(step.type, step.columns);
        for (const source of this.sources) {
          source.edits.push((row) => selectColumns(row, step.columns));
          source.columns = step.columns.filter((name) => findColumn(name, source.columns));
        }
        return this.dropRows(({ values }) => (Object.keys(values).length > 0 ? undefined : "has none of the columns"));
      case "filter": {
        const paths = step.where.map(({ column }) => column);
        this.requireColumns(step.type, paths, { nested: true });
        return this.dropRows(({ values }) => {
          const failed = step.where.find((condition) => !conditionHolds(condition, values));
          return failed && describeFailure(failed, values);
        });
      }
      case "dedupe":
        this.requireColumns(step.type, step.columns ?? [], { nested: true });
        return this.dropRows(duplicateFinder(step));
      case "think": {
        const columns = step.columns ?? REPLY_COLUMNS;
        if (step.columns) this.requireColumns(step.type, columns);
        else if (!columns.some((column) => findColumn(column, this.columns()))) {
          throw this.unknownColumn(step.type, "the rows are not chats. Name the `columns` that hold replies.");
        }
        const dropped = await this.dropRows((row) => thinkPolicyViolation(row, step.policy, columns));
        if (step.policy !== "strip") return dropped;
        for (const { edits } of this.sources) edits.push((row) => stripReasoning(row, columns));
        return dropped;
      }
    }
  }

  private async split({
    test_size,
    keep,
    columns: named,
    group_by,
  }: Extract<DeriveStep, { type: "split" }>): Promise<void> {
    const { datasets, seed, signal, counts } = this.context;
    this.requireColumns("split", [named?.input ?? [], named?.target ?? [], group_by ?? []].flat());
    const { columns, keys } = await readSplitKeys(datasets, this.refs, { columns: named, groupBy: group_by, signal });
    const parts = splitRows(this.refs, test_size, seed, keys);
    if (keep === "train" && test_size >= this.refs.length && this.refs.length > 0) {
      const fault = `holding out ${test_size} of ${this.refs.length} rows leaves none to train on.`;
      throw new TunesmithError("invalid_request", `split: ${fault} Lower test_size, or give a share such as 0.1.`);
    }
    if (parts.train.length === 0 && rowsToHoldOut(test_size, this.refs.length) < this.refs.length) {
      const advice = "Name the question's column under `columns`, or group by another column.";
      throw new TunesmithError("invalid_request", `split: all the rows share a question or a group. ${advice}`);
    }
    const rows_in = this.refs.length;
    const dropped = this.keep(parts[keep], "in the other part");
    counts.push({ type: "split", source: this.label, rows_in, rows_out: this.refs.length, dropped, columns });
  }

  private keep(refs: readonly RowRef[], reason: string): DropCounts {
    const lost = this.refs.length - refs.length;
    this.refs = refs;
    return lost > 0 ? { [reason]: lost } : {};
  }

  /** Drops every row for which `reasonToDrop` returns a reason, and counts the rows by reason. */
  private async dropRows(reasonToDrop: (row: SourceRow) => string | undefined): Promise<DropCounts> {
    const kept: RowRef[] = [];
    const dropped: DropCounts = {};
    for await (const [ref, row] of this.read()) {
      const reason = reasonToDrop(row);
      if (reason === undefined) kept.push(ref);
      else dropped[reason] = (dropped[reason] ?? 0) + 1;
    }
    this.refs = kept;
    return dropped;
  }

  private read(): AsyncGenerator<[RowRef, SourceRow]> {
    return readRows(this.context.datasets, this.refs, this.context.signal);
  }

  private record(type: string, before: number, dropped: DropCounts): void {
    this.context.counts.push({ type, source: this.label, rows_in: before, rows_out: this.refs.length, dropped });
  }

  private columns(): string[] {
    return [...new Set(this.sources.flatMap(({ columns }) => columns))];
  }

  /** Refuses unknown columns, because a mistyped name would silently drop every row, or none. */
  private requireColumns(step: string, names: readonly string[], { nested = false } = {}): void {
    const columns = this.columns();
    for (const name of names) {
      const [head = name] = nested ? name.split(".") : [];
      if (findColumn(name, columns) ?? findColumn(head, columns)) continue;
      throw this.unknownColumn(step, `there is no column "${name}".${didYouMean(name, columns)}`);
    }
  }

  private unknownColumn(step: string, problem: string): TunesmithError {
    return new TunesmithError("invalid_request", `${step}: ${problem} The rows have: ${this.columns().join(", ")}.`);
  }
}

/** A row with none of the compared columns is never a duplicate: in a mix, it comes from a source of another shape. */
function duplicateFinder({
  columns,
  exact,
}: Extract<DeriveStep, { type: "dedupe" }>): (row: SourceRow) => string | undefined {
  const seen = new Set<string>();
  return ({ values }) => {
    const cells = columns?.map((column) => cellAt(values, column));
    if (cells?.every((cell) => cell === undefined)) return undefined;
    const key = fingerprint(canonicalJson(cells ?? values, exact ? String : normalizeForComparison));
    if (seen.has(key)) return "repeats an earlier row";
    seen.add(key);
    return undefined;
  };
}

/**
 * The largest number of rows to take from each source that keeps the proportions of the weights. No row is repeated, so
 * the source with the fewest rows for its weight is used whole and sets the size of the mix.
 */
function balancedCounts(available: readonly number[], weights: readonly number[]): number[] {
  const rowsPerWeight = Math.min(...weights.map((weight, i) => (available[i] ?? 0) / weight));
  return weights.map((weight) => Math.round(weight * rowsPerWeight));
}
