import type { Command } from "commander";
import type { PipelineStatus } from "../../../../domain/data/pipelines/staleness.ts";
import { TunesmithError } from "../../../../domain/errors.ts";
import { didYouMean } from "../../../../domain/text/nearest.ts";
import type { Context } from "../../context.ts";
import { CheckFailed } from "../../exit.ts";
import { table } from "../../table.ts";

const REASONS_SHOWN = 10;

export function addPipelineStatusCommand(pipeline: Command, context: Context): void {
  pipeline
    .command("status")
    .description("say which pipelines' outputs are out of date, and why")
    .argument("[name]", "only this pipeline or output")
    .option("--check", "exit with 1 unless all are up to date")
    .action((name: string | undefined, { check }: { check?: true }) =>
      context.connect(async ({ client, output }) => {
        const all = await client.pipelineStatus();
        const statuses = name === undefined ? all : named(all, name);
        output.result(statuses, describe(statuses));
        if (check && statuses.some(({ state }) => state !== "fresh")) throw new CheckFailed();
      }),
    );
}

function named(all: readonly PipelineStatus[], wanted: string): PipelineStatus[] {
  const found = all.filter(({ name, output }) => name === wanted || output === wanted);
  if (found.length > 0) return found;
  const names = all.flatMap(({ name, output }) => name ?? output ?? []);
  throw new TunesmithError("not_found", `There is no pipeline or output "${wanted}".${didYouMean(wanted, names)}`);
}

function describe(statuses: readonly PipelineStatus[]): string {
  if (statuses.length === 0) return "No pipelines yet. See: tunesmith pipeline run --help";
  const [heading, ...lines] = table([
    ["PIPELINE", "OUTPUT", "RUN", "STATE"],
    ...statuses.map(({ name, output, dataset, run, state }) => [name, dataset ?? output, run, state.replace("_", " ")]),
  ]).split("\n");
  const entries = statuses.flatMap(({ reasons }, i) => {
    const why = reasons.flatMap(({ kind, message }) => (kind === "never_run" ? [] : `  ${kind}: ${message}`));
    const rest = why.length - REASONS_SHOWN;
    return [lines[i], ...why.slice(0, REASONS_SHOWN), ...(rest > 0 ? [`  and ${rest} more, which --json lists`] : [])];
  });
  const remedies = [...new Set(statuses.flatMap((status) => status.remedies))].map((remedy) => `  ${remedy}`);
  return [heading, ...entries, ...(remedies.length > 0 ? ["", "To bring them up to date:", ...remedies] : [])].join(
    "\n",
  );
}
