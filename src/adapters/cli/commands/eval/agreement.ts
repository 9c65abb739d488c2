import type { Command } from "commander";
import type { ScorerAgreement } from "../../../../domain/scoring/judging/agreement.ts";
import { formatPercent } from "../../../../domain/text/quantities.ts";
import { SCRATCH, storedDataset } from "../../arguments.ts";
import type { Context } from "../../context.ts";
import { table } from "../../table.ts";
import { withUploadOptions } from "../../upload-options.ts";

export function addAgreementCommand(evals: Command, context: Context): void {
  withUploadOptions(evals.command("agreement"))
    .description("measure how well a run's judge, or any scorer, agrees with your ratings")
    .argument("<run>", "an eval run's id")
    .argument("<column>", "the column with the ratings")
    .option("--scorer <name>", "which scorer, if the run has several")
    .option("--ratings <dataset>", "a dataset or file with `index` or `row_id` (default: the run's dataset)")
    .action((id: string, column: string, { scorer, ratings }: { scorer?: string; ratings?: string }) =>
      context.connect(async (connection) => {
        const dataset = ratings && (await storedDataset(connection, ratings, SCRATCH));
        const agreement = await connection.client.agreement(id, { column, scorer, dataset });
        connection.output.result(agreement, formatAgreement(agreement));
      }),
    );
}

function formatAgreement({
  scorer,
  column,
  n,
  left_out,
  confusion,
  disagreements,
  ...measures
}: ScorerAgreement): string {
  const { levels, counts } = confusion;
  const fixed = (value: number | null): string => value?.toFixed(3) ?? "undefined";
  const worst = disagreements.map(({ index, row_id, rating, score }) => [index, row_id, rating, +score.toFixed(2)]);
  return [
    `${scorer} against ${column}: n = ${n}, leaving out ${left_out.unrated} unrated and ${left_out.unscored} unscored.`,
    table([
      ["exact agreement", formatPercent(measures.exact)],
      ["Cohen's kappa", fixed(measures.kappa)],
      ...(levels.length > 2 ? [["weighted kappa", fixed(measures.weighted_kappa)]] : []),
      ["Spearman", fixed(measures.spearman)],
    ]),
    table([[`${column} \\ ${scorer}`, ...levels], ...counts.map((row, i) => [levels[i], ...row])]),
    ...(worst.length > 0 ? [`The widest disagreements:\n${table([["sample", "row", column, scorer], ...worst])}`] : []),
  ].join("\n\n");
}
