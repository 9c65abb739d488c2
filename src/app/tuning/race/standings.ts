import { compareScores, meanScore } from "../../../domain/evaluation/score-summaries.ts";
import type { Score } from "../../../domain/scoring/score.ts";
import type { ScorerSpec } from "../../../domain/scoring/scorers/scorers.ts";
import { conclusionOf } from "../../../domain/statistics/conclusion.ts";
import type { PairedTestResult } from "../../../domain/statistics/paired.ts";
import { scoreChange } from "../../../domain/statistics/paired.ts";
import type { Example } from "../../../domain/tuning/example.ts";
import type { ScoredTrial, Title, Trial } from "../../../domain/tuning/trial.ts";
import { enoughRows, holderOf } from "../../../domain/tuning/trial.ts";
import type { ArtifactStore } from "../../../ports/artifact-store.ts";
import type { RunContext } from "../../runs/run-context.ts";

/** A p-value under this means a difference of more than about one standard error. */
const ONE_STANDARD_ERROR = 0.32;

/** A perfect score on this many rows is kept by the cheaper model that had it first. */
const ROWS_FOR_PERFECT = 50;

/** Scores replies to some examples with the run's metric. */
export type ReplyScorer = (
  examples: readonly Pick<Example, "prompt" | "target">[],
  replies: readonly string[],
) => Promise<Score[]>;

/** A tune run's trials so far, with the validation scores that decide which model holds each title. */
export class Standings {
  private readonly scores = new Map<number, readonly Score[]>();

  constructor(
    private readonly all: Trial[],
    private readonly run: RunContext,
    private readonly artifacts: ArtifactStore,
    private readonly validation: { rows: readonly Example[]; scorer: ScorerSpec; score: ReplyScorer },
  ) {}

  get trials(): readonly Trial[] {
    return this.all;
  }

  /** Stores a trial. Its validation replies go first, since a resumed run compares later models with them. */
  async add(trial: Trial, replies?: readonly string[]): Promise<void> {
    if (replies) await this.artifacts.write(this.repliesFile(trial), JSON.stringify(replies));
    await this.run.addSample(trial);
    this.all.push(trial);
  }

  score(replies: readonly string[]): Promise<Score[]> {
    return this.validation.score(this.validation.rows, replies);
  }

  async scoresOf(trial: ScoredTrial): Promise<readonly Score[]> {
    const known = this.scores.get(trial.index);
    if (known) return known;
    const bytes = await this.artifacts.read(this.repliesFile(trial));
    const scores = await this.score(JSON.parse(new TextDecoder().decode(bytes)));
    this.scores.set(trial.index, scores);
    return scores;
  }

  /** Compares two models on the validation rows that both answered. */
  compare(baseline: readonly Score[], candidate: readonly Score[]): Promise<PairedTestResult> {
    const rows = Math.min(baseline.length, candidate.length);
    return compareScores(this.validation.scorer, baseline.slice(0, rows), candidate.slice(0, rows));
  }

  /** Whether a model is already significantly behind the one that it has to beat. */
  async isHopeless({ name, trained }: Contender, replies: readonly string[]): Promise<boolean> {
    const holder = holderOf(this.all, trained ? "winner" : "baseline");
    if (!holder || holder.candidate === name) return false;
    return conclusionOf(await this.compare(await this.scoresOf(holder), await this.score(replies))) === "worse";
  }

  /** Whether the winner so far makes no mistake on so many rows that no model could be shown to be better. */
  get isUnbeatable(): boolean {
    const score = holderOf(this.all, "winner")?.validation;
    return score?.mean === 1 && score.n >= ROWS_FOR_PERFECT;
  }

  /** The titles that a new model takes. A tie leaves a title with the earlier candidate, which is the cheaper one. */
  async titlesFor({ name, trained, mayWin }: Contender, scores: readonly Score[]): Promise<Title[]> {
    // A later round has more to go on than an earlier one, so it is kept unless it is clearly worse.
    const earlier = holderOf(this.all, "candidate", name);
    const change = earlier && (await this.compare(await this.scoresOf(earlier), scores));
    if (change && (change.delta ?? 0) < 0 && (change.p_value ?? 1) < ONE_STANDARD_ERROR) return [];
    if (earlier?.validation.mean === 1 && earlier.validation.n >= ROWS_FOR_PERFECT) return [];
    const hasEnoughRows = scores.length >= enoughRows(this.validation.rows.length);
    if (earlier && !hasEnoughRows) return [];

    const titles: Title[] = ["candidate"];
    for (const title of [!trained && "baseline", mayWin && "winner"] as const) {
      if (!title) continue;
      const holder = holderOf(this.all, title);
      const isOwn = !holder || holder.candidate === name;
      if (isOwn || (hasEnoughRows && (await this.isAhead(scores, holder)))) titles.push(title);
    }
    return titles;
  }

  private async isAhead(scores: readonly Score[], holder: ScoredTrial): Promise<boolean> {
    const theirs = await this.scoresOf(holder);
    const rows = Math.min(theirs.length, scores.length);
    const [before, after] = [theirs, scores].map((all) => meanScore(this.validation.scorer, all.slice(0, rows)) ?? 0);
    return scoreChange(before as number, after as number) > 0;
  }

  private repliesFile({ index }: Trial): string {
    return `runs/${this.run.id}/replies/${index}.json`;
  }
}

interface Contender {
  readonly name: string;
  readonly trained: boolean;
  readonly mayWin: boolean;
}
