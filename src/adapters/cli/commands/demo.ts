import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { hasCode } from "../../../domain/errors.ts";
import type { CliContext, ServerConnection } from "../context.ts";
import { readSpec } from "../spec-file.ts";
import { printTune, runTune } from "./tune.ts";

const EXAMPLES = fileURLToPath(new URL("../../../../examples", import.meta.url));

const ONLINE = {
  spec: "schedules/tune.yaml",
  task: "turn a request in English into a cron expression. The 600 examples were generated from templates",
};
const OFFLINE = {
  spec: "tickets/tune-tiny.yaml",
  task: "route a support ticket to one of six teams. The 240 examples are model-written",
};

export function addDemoCommand(program: Command, context: CliContext): void {
  program
    .command("demo")
    .description("run `tune` on an example: turning English into cron expressions")
    .option("--offline", "route support tickets with builtin/tiny instead, which needs no download")
    .action(({ offline }: { offline?: boolean }) =>
      context.connect(async (connection) => {
        try {
          await runDemo(connection, offline ? OFFLINE : ONLINE);
        } catch (error) {
          if (!hasCode(error, "hub_unreachable")) throw error;
          connection.output.note(`${error.message}\nThe Hub cannot be reached, so the demo runs on builtin/tiny.\n`);
          await runDemo(connection, OFFLINE);
        }
      }),
    );
}

async function runDemo(connection: ServerConnection, { spec, task }: typeof ONLINE): Promise<void> {
  const { output, terminal } = connection;
  const path = relative(".", join(EXAMPLES, spec));
  output.note(`The task: ${task}.\n$ ${terminal.command} tune ${path}\n`);
  printTune(connection, await runTune(connection, await readSpec(path)));
  output.note(`\nFor your own examples: ${terminal.command} tune FILE`);
}
