import { markdownTable, markdownText } from "../../text/markdown.ts";
import { questionOf, shownReply, shownTargets } from "../exports/eval-report.ts";
import type { Comparison, ScoreFlip } from "./comparison.ts";
import { differenceTables, scoreTable } from "./tables.ts";

/** The most characters in a table cell, which keeps the report short enough for a pull request comment. */
const MAX_CELL = 300;

export function comparisonMarkdown(comparison: Comparison, flips: readonly ScoreFlip[]): string {
  const { baseline, candidate, scores, warnings } = comparison;
  const changed = Object.values(scores).reduce((sum, { improved, regressed }) => sum + improved + regressed, 0);
  const sections = [
    `# ${markdownText(`${candidate.model} (${candidate.id}) against ${baseline.model} (${baseline.id})`)}\n`,
    markdownTable(scoreTable(comparison)),
    ...warnings.map((warning) => `> **Warning:** ${markdownText(warning)}\n`),
    ...differenceTables(comparison).map(markdownTable),
  ];
  if (flips.length > 0) {
    sections.push(
      `## Changed rows\n\n${flips.length} of ${changed}, the worst first.\n`,
      markdownTable(flipTable(flips)),
    );
  }
  return sections.join("\n");
}

export function flipTable(flips: readonly ScoreFlip[]): string[][] {
  const rows = flips.map(({ scorer, baseline, candidate }) => [
    `${scorer} ${[baseline, candidate].map(({ score }) => Number(score.toFixed(3))).join(" to ")}`,
    questionOf(baseline.sample),
    shownTargets(baseline.sample).join(", "),
    shownReply(baseline.sample) ?? "",
    shownReply(candidate.sample) ?? "",
  ]);
  return [["Change", "Question", "Target", "Baseline", "Candidate"], ...rows.map((row) => row.map(shortened))];
}

/** Shortens a long text by cutting out its middle, because the answer is usually at the end. */
function shortened(text: string): string {
  const characters = [...text];
  if (characters.length <= MAX_CELL) return text;
  return `${characters.slice(0, MAX_CELL / 2).join("")} … ${characters.slice(-MAX_CELL / 2).join("")}`;
}
