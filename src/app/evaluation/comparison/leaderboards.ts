import { inject, injectable } from "inversify";
import { orUndefined, TunesmithError } from "../../../domain/errors.ts";
import { namedTask } from "../../../domain/evaluation/eval-spec.ts";
import {
  boardStatus,
  type Leaderboard,
  type LeaderboardCell,
  type LeaderboardExportFormat,
  type LeaderboardLayout,
  type LeaderboardSummary,
} from "../../../domain/evaluation/leaderboards/leaderboard.ts";
import {
  cellRequest,
  leaderboardModelOf,
  leaderboardSpecSchema,
} from "../../../domain/evaluation/leaderboards/leaderboard-spec.ts";
import { leaderboardMarkdown, leaderboardRows } from "../../../domain/evaluation/leaderboards/standings.ts";
import { withoutUnreliableMeans } from "../../../domain/evaluation/missing-scores.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import { isFinished } from "../../../domain/runs/kind-names.ts";
import type { Run } from "../../../domain/runs/run.ts";
import { validate, withErrorPrefix } from "../../../domain/validation.ts";
import type { DatasetWriter } from "../../../ports/dataset-writer.ts";
import type { LeaderboardStore } from "../../../ports/leaderboard-store.ts";
import { Runs } from "../../runs/runs.ts";
import { TOKENS } from "../../tokens.ts";
import { EvalReports } from "../results/eval-reports.ts";
import { ComparisonPages } from "./comparison-pages.ts";
import { Comparisons } from "./comparisons.ts";

/** A leaderboard is a grid of ordinary eval runs, models by evals, so it needs no worker or recovery of its own. */
@injectable()
export class Leaderboards {
  constructor(
    @inject(TOKENS.leaderboardStore) private readonly store: LeaderboardStore,
    @inject(Runs) private readonly runs: Runs,
    @inject(EvalReports) private readonly reports: EvalReports,
    @inject(Comparisons) private readonly comparisons: Comparisons,
    @inject(ComparisonPages) private readonly pages: ComparisonPages,
    @inject(TOKENS.datasetWriter) private readonly tables: DatasetWriter,
  ) {}

  /** Starts the runs only if all of them are valid. A model's runs are queued together, so that it is loaded once. */
  async submit(input: unknown): Promise<Leaderboard> {
    const spec = validate(leaderboardSpecSchema, input, "invalid_spec");
    const models = spec.models.map(leaderboardModelOf);
    const tasks = spec.evals.map((each) => ({ limit: spec.limit, ...namedTask(each) }));
    const checked = [];
    for (const model of models) {
      for (const task of tasks) {
        const run = await withErrorPrefix(`${model.label} on ${task.name}`, this.runs.check(cellRequest(model, task)));
        checked.push({ model: model.label, eval: task.name, run });
      }
    }
    const started = await this.runs.start(checked.map(({ run }) => run));
    const cells = checked.map((cell, i) => ({ ...cell, run: (started[i] as Run).id }));
    const axes = { models: models.map(({ label }) => label), evals: tasks.map(({ name }) => name) };
    const needs = { runs: cells.map(({ run }) => run), datasets: [] };
    return this.describe(await this.store.create({ name: spec.name ?? null, ...axes, cells }, needs));
  }

  async get(id: string): Promise<Leaderboard> {
    return this.describe(await this.layout(id));
  }

  async list(page: PageRequest): Promise<Page<LeaderboardSummary>> {
    const { data, next_cursor } = await this.store.list(page);
    const summaries = data.map(async (layout) => ({ ...layout, status: boardStatus(await this.runsOf(layout)) }));
    return { data: await Promise.all(summaries), next_cursor };
  }

  async cancel(id: string): Promise<Leaderboard> {
    const layout = await this.layout(id);
    const unfinished = (await this.runsOf(layout)).filter(({ status }) => !isFinished(status));
    // Cancel the last run first. Otherwise each cancellation would free a slot and start the next run.
    for (const run of unfinished.reverse()) {
      // A conflict means that the run has finished in the meantime.
      await orUndefined(this.runs.cancel(run.id), "conflict");
    }
    const board = await this.describe(layout);
    if (board.status === "cancelled") return board;
    throw new TunesmithError(
      "conflict",
      `Leaderboard ${id} has already ${board.status}, so there is nothing to cancel.`,
    );
  }

  async resume(id: string): Promise<Leaderboard> {
    const layout = await this.layout(id);
    const left = (await this.runsOf(layout)).filter(hasWorkLeft);
    if (left.length === 0)
      throw new TunesmithError("conflict", `Leaderboard ${id} has succeeded. Nothing is left to do.`);
    await this.runs.resumeAll(left);
    return this.describe(layout);
  }

  /** Exports a leaderboard in its current state. An unfinished leaderboard says which runs are missing. */
  async export(id: string, format: LeaderboardExportFormat): Promise<string | AsyncIterable<Uint8Array>> {
    const board = await this.get(id);
    if (format === "html") return this.pages.leaderboard(board);
    if (format === "markdown") return leaderboardMarkdown(board);
    const all = leaderboardRows(board);
    async function* rows(): AsyncGenerator<(typeof all)[number]> {
      yield* all;
    }
    return this.tables.write({ columns: Object.keys(all[0] ?? {}), rows }, "csv");
  }

  async delete(id: string): Promise<void> {
    await this.layout(id);
    await this.store.remove(id);
  }

  private async layout(id: string): Promise<LeaderboardLayout> {
    const layout = await this.store.find(id);
    if (layout) return layout;
    throw new TunesmithError("not_found", `There is no leaderboard "${id}". GET /v1/leaderboards lists them.`);
  }

  private runsOf({ cells }: LeaderboardLayout): Promise<Run<"eval">[]> {
    return Promise.all(cells.map(async ({ run }) => (await this.reports.get(run)).run));
  }

  private async describe(layout: LeaderboardLayout): Promise<Leaderboard> {
    const cells: LeaderboardCell[] = [];
    for (const place of layout.cells) {
      const { status, result, error, warnings } = (await this.reports.get(place.run)).run;
      const baseline = cells.find((cell) => cell.eval === place.eval);
      const paired =
        result && baseline?.result && (await this.comparisons.scores({ baseline: baseline.run, candidate: place.run }));
      cells.push({
        ...place,
        status,
        result: result && withoutUnreliableMeans(result),
        error,
        warnings: [...warnings, ...(paired?.warnings ?? [])],
        against_baseline: paired?.scores ?? null,
      });
    }
    return { ...layout, status: boardStatus(cells), cells };
  }
}

function hasWorkLeft({ status, result }: Run<"eval">): boolean {
  return status !== "succeeded" || result?.counts.failed !== 0;
}
