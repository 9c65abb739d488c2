import { existsSync } from "node:fs";
import type { Command } from "commander";
import type { Config } from "../../../app/config/config.ts";
import type { OnBackupProgress } from "../../../app/operations/backup/archive-format.ts";
import type { BackupContents } from "../../../app/operations/backup/back-up.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { formatBytes } from "../../../domain/text/quantities.ts";
import { CONFIG_OVERRIDES } from "../arguments.ts";
import type { CliContext } from "../context.ts";
import { progressView } from "../progress.ts";

const NOT_BACKED_UP =
  "Not in it: the project folder (config, .env, prompts and their releases), Chroma's collections, " +
  "weights on Tinker servers, and the Hugging Face cache.";

type StorageTask<T> = (config: Config, dataDir: string, onStep: OnBackupProgress) => Promise<T>;

export function addBackupCommands(program: Command, context: CliContext): void {
  async function withStorage<T>(overrides: readonly string[], work: StorageTask<T>): Promise<T> {
    const { terminal } = context;
    const { dataDir, config: file } = context.localOptions;
    const { loadConfig } = await import("../../../app/config/load-config.ts");
    const view = progressView(terminal);
    return work(loadConfig({ file, env: terminal.env, overrides }), dataDir, (step) => {
      terminal.interrupted.throwIfAborted();
      view.show(step);
    }).finally(view.stop);
  }

  program
    .command("backup")
    .description("save all stored runs, datasets, checkpoints and collections to one file; a server may be running")
    .argument("<file>", "the archive to write, a tar")
    .argument(...CONFIG_OVERRIDES)
    .option("--force", "replace the file, once the new backup is whole")
    .action(async (file: string, overrides: string[], { force }: { force?: true }) => {
      if (!force && existsSync(file)) {
        throw new TunesmithError("conflict", `${file} exists. Choose another name, or replace it with --force.`);
      }
      const { backUpTo } = await import("../../../app/composition/backup.ts");
      const backup = await withStorage(overrides, (...storage) => backUpTo(file, ...storage));
      for (const warning of backup.warnings) context.output.warn(warning);
      const text = `Saved ${formatContents(backup)} to ${file} (${formatBytes(backup.bytes)}).\n${NOT_BACKED_UP}`;
      context.output.result({ file, ...backup }, text);
    });

  program
    .command("restore")
    .description("fill an empty data folder, or the config's empty database and bucket, from a backup")
    .argument("<file>", "what `tunesmith backup` wrote")
    .argument(...CONFIG_OVERRIDES)
    .action(async (file: string, overrides: string[]) => {
      const { restoreFrom } = await import("../../../app/composition/backup.ts");
      const restored = await withStorage(overrides, (...storage) => restoreFrom(file, ...storage));
      const next = `\`${context.terminal.command} serve\` carries on with any unfinished runs.`;
      const text = `Restored ${formatContents(restored)}, as they were at ${restored.created_at}.\n${next}`;
      context.output.result({ file, ...restored }, text);
    });
}

function formatContents({ rows, collections, files }: BackupContents): string {
  const counts = { run: rows.runs, "dataset version": rows.datasets, collection: collections.length, file: files };
  const named = Object.entries(counts).map(([what, count = 0]) => `${count} ${what}${count === 1 ? "" : "s"}`);
  return new Intl.ListFormat("en-GB").format(named);
}
