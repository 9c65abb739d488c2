import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { forkPrivateServer } from "../../lifecycle/private-server/fork.ts";
import type { StartPrivateServer } from "../../lifecycle/private-server/protocol.ts";
import { addAnalysisCommands, addDiffCommand } from "./commands/analysis.ts";
import { addBackupCommands } from "./commands/backup.ts";
import { addChatCommand } from "./commands/chat.ts";
import { addStoredChatCommands } from "./commands/chats.ts";
import { addCollectionCommands } from "./commands/collections.ts";
import { addCompareCommand } from "./commands/compare.ts";
import { addDataCommands } from "./commands/data.ts";
import { addDemoCommand } from "./commands/demo.ts";
import { addDoctorCommand } from "./commands/doctor.ts";
import { addEvalCommands } from "./commands/eval.ts";
import { addModelExportCommand } from "./commands/export.ts";
import { addInitCommand } from "./commands/init.ts";
import { addKeyCommands } from "./commands/keys.ts";
import { addLeaderboardCommands } from "./commands/leaderboard.ts";
import { addCacheCommands, addLineageCommand, addModelCommands } from "./commands/models.ts";
import { addPipelineCommands } from "./commands/pipeline.ts";
import { addPromptCommands } from "./commands/prompts.ts";
import { addServeCommand } from "./commands/serve.ts";
import { addTrainCommands } from "./commands/train.ts";
import { addTuneCommands } from "./commands/tune.ts";
import { CliContext } from "./context.ts";
import { EXIT, ExitCodeError, exitCodeOf, RunStoppedError } from "./exit.ts";
import type { Terminal } from "./output.ts";

const COMMAND_GROUPS = [
  addInitCommand,
  addTuneCommands,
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
  addStoredChatCommands,
  addModelExportCommand,
  addCacheCommands,
  addBackupCommands,
  addDoctorCommand,
];

const manifest: { version: string; description: string } = createRequire(import.meta.url)("../../../package.json");

export function createProgram(
  terminal: Terminal,
  startServer: StartPrivateServer = forkPrivateServer,
): { program: Command; context: CliContext } {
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
  const context = new CliContext(program, terminal, startServer);
  for (const addCommands of COMMAND_GROUPS) addCommands(program, context);
  return { program, context };
}

/** Runs one command line, and resolves to its exit code. */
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
    if (error instanceof ExitCodeError) return error.exitCode;
    if (terminal.interrupted.aborted && !(error instanceof RunStoppedError)) return EXIT.cancelled;
    reportError(error, context);
    return exitCodeOf(error);
  }
}

function reportError(error: unknown, { output }: CliContext): void {
  if (error instanceof RunStoppedError) {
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
