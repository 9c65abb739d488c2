import type { Command } from "commander";
import type { PipelineListing } from "../../../../domain/data/pipelines/project-pipeline.ts";
import type { PipelineResult } from "../../../../domain/data/pipelines/result.ts";
import { TunesmithError } from "../../../../domain/errors.ts";
import type { Context } from "../../context.ts";
import { followRun } from "../../runs/follow.ts";
import { addCatalogueCommand, addRunCommands } from "../../runs/life-cycle.ts";
import { formatResult } from "../../runs/results.ts";
import { describedTable } from "../../table.ts";
import { addPipelineDvcCommand } from "./dvc.ts";
import { addPipelineRowsCommand } from "./rows.ts";
import { addPipelineRunCommand } from "./run.ts";
import { addPipelineStatusCommand } from "./status.ts";

export function addPipelineCommands(program: Command, context: Context): void {
  const pipeline = program.command("pipeline").description("make datasets with models, and keep them up to date");

  addPipelineRunCommand(pipeline, context);

  addCatalogueCommand(pipeline, context, {
    kind: "pipeline",
    description: "list the project's pipelines",
    list: (client) => client.pipelines(),
    format: pipelineTable,
  });

  addPipelineRowsCommand(pipeline, context);

  pipeline
    .command("retry <id>")
    .description("try a run's failed rows again, and keep the others")
    .action((id: string) =>
      context.connect(async (connection) => {
        const { client, output } = connection;
        const { kind, result } = await client.run(id);
        if (kind !== "pipeline" || (result as PipelineResult | null)?.counts.failed === 0) {
          throw new TunesmithError("conflict", `${id} has no failed pipeline rows, so there is nothing to retry.`);
        }
        const run = await followRun(connection, await client.resumeRun(id));
        output.result(run, formatResult(run));
      }),
    );

  addPipelineStatusCommand(pipeline, context);
  addPipelineDvcCommand(pipeline, context);
  addRunCommands(pipeline, context);
}

function pipelineTable(listings: readonly PipelineListing[]): string {
  if (listings.length === 0) return "The project has no files in pipelines/.";
  return describedTable(
    [["PIPELINE", "FROM", "OUTPUT"], ...listings.map(({ name, file, output }) => [name, file, output])],
    listings.map(({ description, error }) => (error ? "(cannot be used)" : description)),
  );
}
