import { type Command, Option } from "commander";
import { applyOverrides } from "../../../../app/config/overrides.ts";
import { type Outcome, outcomeSchema } from "../../../../domain/evaluation/outcomes.ts";
import { type EvalSample, targetsOf } from "../../../../domain/evaluation/sample.ts";
import { wholeNumber } from "../../arguments.ts";
import type { Context } from "../../context.ts";
import { followRun } from "../../runs/follow.ts";
import { formatGroups, formatResult } from "../../runs/results.ts";
import { table } from "../../table.ts";

const CELL_CHARS = 48;

export function addEvalResultCommands(evals: Command, context: Context): void {
  evals
    .command("regrade")
    .description("score a run's saved replies again, as a new run, without asking the model")
    .argument("<id>", "an eval run")
    .argument("[changes...]", "such as 'scorers=[numeric]' reducer=majority group_by=topic")
    .action((id: string, changes: string[]) =>
      context.connect(async (connection) => {
        const started = await connection.client.regrade(id, applyOverrides({}, changes));
        connection.output.note(`Started ${started.id}`);
        const run = await followRun(connection, started);
        connection.output.result(run, formatResult(run));
      }),
    );

  evals
    .command("breakdown <id> <column>")
    .description("show a run's scores for each value of a column")
    .action((id: string, column: string) =>
      context.connect(async ({ client, output }) => {
        const groups = await client.breakdown(id, column);
        output.result(groups, formatGroups(column, groups));
      }),
    );

  evals
    .command("samples <id>")
    .description("list a run's samples")
    .addOption(new Option("--outcome <outcome>", "only these").choices(outcomeSchema.options))
    .option("--scorer <name>", "whose outcome counts; by default any scorer's")
    .option("--limit <count>", "at most this many", wholeNumber, 20)
    .action((id: string, { limit, ...filter }: { outcome?: Outcome; scorer?: string; limit: number }) =>
      context.connect(async ({ client, output }) => {
        const samples: EvalSample[] = [];
        for await (const sample of client.samples<EvalSample>(id, filter))
          if (limit === 0 || samples.push(sample) === limit) break;
        const header = ["ROW", "TARGET", "REPLY", "SCORES"];
        output.result(samples, samples.length === 0 ? "No such samples." : table([header, ...samples.map(cellsOf)]));
      }),
    );
}

function cellsOf(sample: EvalSample): string[] {
  const scores = Object.entries(sample.scores).map(
    ([name, { value }]) => `${name} ${value === null ? "unscored" : +value.toFixed(3)}`,
  );
  const texts = [targetsOf(sample).join(" | "), sample.output ?? ""].map(shorten);
  return [String(sample.row_id), ...texts, sample.error ?? scores.join(", ")];
}

/** Keeps the end, where the answer usually is. */
function shorten(text: string): string {
  const chars = [...text.replace(/\s+/g, " ").trim()];
  return chars.length > CELL_CHARS ? `…${chars.slice(1 - CELL_CHARS).join("")}` : chars.join("");
}
