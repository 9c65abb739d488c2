import { type Command, Option } from "commander";
import type { FileOptions } from "../../domain/data/datasets/import-export.ts";

/** For a command that uploads local files. The options apply to each of its files. */
export function withUploadOptions(command: Command): Command {
  const options = [
    new Option("--encoding <name>", "of text that is not UTF-8, such as windows-1252"),
    new Option("--header <boolean>", "whether a table's first row names its columns").choices(["true", "false"]),
    new Option("--sheet <name>", "the sheet of an .xlsx file, by name or from 1 (default: the first)"),
  ];
  for (const option of options) command.addOption(option.helpGroup("Options for local data files:"));
  return command;
}

export function uploadOptionsOf(command: Command): FileOptions {
  const { encoding, header, sheet } = command.opts<Partial<Record<keyof FileOptions, string>>>();
  return { encoding, header: header === undefined ? undefined : header === "true", sheet };
}
