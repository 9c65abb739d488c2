import { inject, injectable } from "inversify";
import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import { namedTask } from "../../../domain/evaluation/eval-task.ts";
import {
  boardStatus,
  type Cell,
  type Leaderboard,
  type LeaderboardLayout,
  type LeaderboardSummary,
} from "../../../domain/evaluation/leaderboards/leaderboard.ts";
import {
  cellRequest,
  entrantOf,
  leaderboardSpecSchema,
} from "../../../domain/evaluation/leaderboards/leaderboard-spec.ts";
import { withStandingScores } from "../../../domain/evaluation/missing-scores.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import { evalResultSchema } from "../../../domain/runs/results.ts";
import { isFinished, type Run } from "../../../domain/runs/run.ts";
import { validate, withErrorPrefix } from "../../../domain/validation.ts";
import type { LeaderboardStore } from "../../../ports/leaderboard-store.ts";
import { Runs } from "../../runs/runs.ts";
import { TOKENS } from "../../tokens.ts";
import { Comparisons } from "../comparison/comparisons.ts";

/** Models by evals. Each cell is an ordinary eval run, so a board has no worker and nothing of its own to recover. */
@injectable()
export class Leaderboards {
  constructor(
    @inject(TOKENS.leaderboardStore) private readonly store: LeaderboardStore,
    @inject(Runs) private readonly runs: Runs,
    @inject(Comparisons) private readonly comparisons: Comparisons,
  ) {}

  /** Makes no run unless all of them pass their checks. A model's runs are neighbours, so that it is loaded once. */
  async submit(input: unknown): Promise<Leaderboard> {
    const spec = validate(leaderboardSpecSchema, input, "invalid_spec");
    const entrants = spec.models.map(entrantOf);
    const tasks = spec.evals.map((each) => ({ limit: spec.limit, ...namedTask(each) }));
    const checked = [];
    for (const entrant of entrants) {
      for (const task of tasks) {
        const run = await withErrorPrefix(
          `${entrant.label} on ${task.name}`,
          this.runs.check(cellRequest(entrant, task)),
        );
        checked.push({ model: entrant.label, eval: task.name, run });
      }
    }
    const started = await this.runs.start(checked.map(({ run }) => run));
    const cells = checked.map((cell, i) => ({ ...cell, run: (started[i] as Run).id }));
    const axes = { models: entrants.map(({ label }) => label), evals: tasks.map(({ name }) => name) };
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
    // The last first, or each freed slot would start the next.
    for (const run of unfinished.reverse()) await this.runs.cancel(run.id).catch(unlessItFinished);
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

  async delete(id: string): Promise<void> {
    await this.layout(id);
    await this.store.remove(id);
  }

  private async layout(id: string): Promise<LeaderboardLayout> {
    const layout = await this.store.find(id);
    if (layout) return layout;
    throw new TunesmithError("not_found", `There is no leaderboard "${id}". GET /v1/leaderboards lists them.`);
  }

  private runsOf({ cells }: LeaderboardLayout): Promise<Run[]> {
    return Promise.all(cells.map(({ run }) => this.runs.get(run)));
  }

  private async describe(layout: LeaderboardLayout): Promise<Leaderboard> {
    const cells: Cell[] = [];
    for (const place of layout.cells) {
      const { status, result, error, warnings } = await this.runs.get(place.run);
      const baseline = cells.find((cell) => cell.eval === place.eval);
      const paired =
        result && baseline?.result && (await this.comparisons.scores({ baseline: baseline.run, candidate: place.run }));
      cells.push({
        ...place,
        status,
        result: result && withStandingScores(evalResultSchema.parse(result)),
        error,
        warnings: [...warnings, ...(paired?.warnings ?? [])],
        against_baseline: paired?.scores ?? null,
      });
    }
    return { ...layout, status: boardStatus(cells), cells };
  }
}

function hasWorkLeft({ status, result }: Run): boolean {
  return status !== "succeeded" || evalResultSchema.parse(result).counts.failed > 0;
}

function unlessItFinished(error: unknown): void {
  if (!hasCode(error, "conflict")) throw error;
}
