import type { Command } from "commander";
import { TunesmithError } from "../../../../domain/errors.ts";
import { collect } from "../../../../domain/page.ts";
import type { PipelineListing } from "../../../../domain/pipelines/project-pipeline.ts";
import type { PipelineResult } from "../../../../domain/pipelines/result.ts";
import type { Context } from "../../context.ts";
import { followRun } from "../../runs/follow.ts";
import { ALL_OPTION, addRunCommands, listRuns } from "../../runs/life-cycle.ts";
import { describedTable, formatResult } from "../../text.ts";
import { addPipelineDvcCommand } from "./dvc.ts";
import { addPipelineRowsCommand } from "./rows.ts";
import { addPipelineRunCommand } from "./run.ts";
import { addPipelineStatusCommand } from "./status.ts";

export function addPipelineCommands(program: Command, context: Context): void {
  const pipeline = program.command("pipeline").description("make datasets with models, and keep them up to date");

  addPipelineRunCommand(pipeline, context);

  pipeline
    .command("list")
    .description("list the project's pipelines, and the runs; with --json, the runs")
    .option("--named", "only the pipelines, also with --json")
    .option(...ALL_OPTION)
    .action(({ named, all }: { named?: true; all?: true }) =>
      context.connect(async ({ client, output }) => {
        const listings = await collect(client.pipelines());
        if (named) output.result(listings, pipelineTable(listings));
        else {
          const { runs, text } = await listRuns(client, pipeline, ["pipeline"], all);
          output.result(runs, `${pipelineTable(listings)}\n\n${text}`);
        }
        for (const { error } of listings) if (error !== null) output.warn(error);
      }),
    );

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
