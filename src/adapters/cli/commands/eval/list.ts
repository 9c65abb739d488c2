import type { Command } from "commander";
import type { EvalListing } from "../../../../domain/evaluation/catalogue/listing.ts";
import { collect } from "../../../../domain/page.ts";
import type { Context } from "../../context.ts";
import { ALL_OPTION, listRuns } from "../../runs/life-cycle.ts";
import { describedTable } from "../../text.ts";

export function addEvalListCommand(evals: Command, context: Context): void {
  evals
    .command("list")
    .description("list the evals that can be run by name, and the runs; with --json, the runs")
    .option("--named", "only the evals, also with --json")
    .option(...ALL_OPTION)
    .action(({ named, all }: { named?: true; all?: true }) =>
      context.connect(async ({ client, output }) => {
        const listings = await collect(client.evals());
        if (named) output.result(listings, evalTable(listings));
        else {
          const { runs, text } = await listRuns(client, evals, ["eval"], all);
          output.result(runs, `${evalTable(listings)}\n\n${text}`);
        }
        for (const { error } of listings) if (error !== null) output.warn(error);
      }),
    );
}

function evalTable(listings: readonly EvalListing[]): string {
  return describedTable(
    [["EVAL", "FROM"], ...listings.map(({ name, file }) => [name, file ?? "built-in"])],
    listings.map(({ description, error }) => (error ? "(cannot be used)" : description)),
  );
}
