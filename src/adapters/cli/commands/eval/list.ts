import type { Command } from "commander";
import type { EvalListing } from "../../../../domain/evaluation/catalogue/listing.ts";
import type { Context } from "../../context.ts";
import { addCatalogueCommand } from "../../runs/life-cycle.ts";
import { describedTable } from "../../table.ts";

export function addEvalListCommand(evals: Command, context: Context): void {
  addCatalogueCommand(evals, context, {
    kind: "eval",
    description: "list the evals that can be run by name",
    list: (client) => client.evals(),
    format: evalTable,
  });
}

function evalTable(listings: readonly EvalListing[]): string {
  return describedTable(
    [["EVAL", "FROM"], ...listings.map(({ name, file }) => [name, file ?? "built-in"])],
    listings.map(({ description, error }) => (error ? "(cannot be used)" : description)),
  );
}
