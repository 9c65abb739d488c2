import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { forkPrivateServer } from "../../lifecycle/private-server/fork.ts";
import type { StartPrivateServer } from "../../lifecycle/private-server/protocol.ts";
import { addAnalysisCommands } from "./commands/analysis/analysis.ts";
import { addDiffCommand } from "./commands/analysis/diff.ts";
import { addCollectionCommands } from "./commands/collections.ts";
import { addDataCommands } from "./commands/data/data.ts";
import { addDemoCommand } from "./commands/demo.ts";
import { addCompareCommand } from "./commands/eval/compare.ts";
import { addEvalCommands } from "./commands/eval/eval.ts";
import { addInitCommand } from "./commands/init.ts";
import { addLeaderboardCommands } from "./commands/leaderboard/leaderboard.ts";
import { addLineageCommand } from "./commands/lineage.ts";
import { addChatCommand } from "./commands/models/chat.ts";
import { addModelExportCommand } from "./commands/models/export.ts";
import { addModelCommands } from "./commands/models/models.ts";
import { addPipelineCommands } from "./commands/pipeline/pipeline.ts";
import { addPromptCommands } from "./commands/prompts.ts";
import { addBackupCommands } from "./commands/service/backup.ts";
import { addCacheCommands } from "./commands/service/cache.ts";
import { addDoctorCommand } from "./commands/service/doctor.ts";
import { addKeyCommands } from "./commands/service/keys.ts";
import { addServeCommand } from "./commands/service/serve.ts";
import { addTrainCommands } from "./commands/train/train.ts";
import { Context } from "./context.ts";
import { CheckFailed, EXIT, exitCodeOf, RunStopped } from "./exit.ts";
import type { Terminal } from "./output.ts";

const COMMAND_GROUPS = [
  addInitCommand,
  addDemoCommand,
  addServeCommand,
  addKeyCommands,
  addDataCommands,
  addCollectionCommands,
  addPromptCommands,
  addPipelineCommands,
  addTrainCommands,
  addEvalCommands,
  addCompareCommand,
  addDiffCommand,
  addLeaderboardCommands,
  addAnalysisCommands,
  addModelCommands,
  addLineageCommand,
  addChatCommand,
  addModelExportCommand,
  addCacheCommands,
  addBackupCommands,
  addDoctorCommand,
];

const manifest: { version: string; description: string } = createRequire(import.meta.url)("../../../package.json");

export function createProgram(
  terminal: Terminal,
  startServer: StartPrivateServer = forkPrivateServer,
): { program: Command; context: Context } {
  const program = new Command("tunesmith")
    .description(manifest.description)
    .version(manifest.version)
    .option("--server <url>", "the server to use (default: the data folder's, or a private one)")
    .option("--data-dir <dir>", "where datasets, runs and checkpoints are kept (default: the project's .tunesmith)")
    .option("--config <file>", "the service's config (default: the nearest tunesmith.yaml, here or above)")
    .option("--json", "print the result as JSON")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: (text) => terminal.stdout.write(text),
      writeErr: (text) => terminal.stderr.write(text),
    })
    .showHelpAfterError("Add --help to see the usage.")
    .exitOverride();
  const context = new Context(program, terminal, startServer);
  for (const addCommands of COMMAND_GROUPS) addCommands(program, context);
  return { program, context };
}

/** Resolves to the exit code. */
export async function runCli(
  args: readonly string[],
  terminal: Terminal,
  startServer?: StartPrivateServer,
): Promise<number> {
  const { program, context } = createProgram(terminal, startServer);
  try {
    await program.parseAsync(args, { from: "user" });
    return EXIT.ok;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.badInput;
    if (error instanceof CheckFailed) return error.exitCode;
    if (terminal.interrupted.aborted && !(error instanceof RunStopped)) return EXIT.cancelled;
    report(error, context);
    return exitCodeOf(error);
  }
}

function report(error: unknown, { output }: Context): void {
  if (error instanceof RunStopped) {
    output.note(error.message);
    output.result(error.run, "");
  } else if (error instanceof TunesmithError) {
    const { code, message, faults } = error;
    const unsaid = faults.filter((fault) => !message.includes(fault.message));
    output.note([`Error: ${message}`, ...unsaid.map((fault) => `  ${fault.where}: ${fault.message}`)].join("\n"));
    output.result({ error: { code, message, faults } }, "");
  } else {
    output.note(`Unexpected error: ${error instanceof Error ? error.stack : error}`);
    output.result({ error: { code: "internal", message: messageOf(error), faults: [] } }, "");
  }
}
