import { type Command, InvalidArgumentError, Option } from "commander";
import type { FileReadOptions } from "../../domain/data/datasets/import-export.ts";

export const MODEL_ARGUMENT = "a checkpoint such as e001-final, a name from the config, provider:model or a Hub id";

export const CONFIG_OVERRIDES = ["[overrides...]", "config values, as key.subkey=value"] as const;

/** Parses an option that can be given several times, collecting its values. */
export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError(`"${text}" is not a whole number.`);
}

/** Adds the options that say how to read local data files. They apply to every file that the command uploads. */
export function withUploadOptions(command: Command): Command {
  const options = [
    new Option("--encoding <name>", "the encoding of text that is not UTF-8, such as windows-1252"),
    new Option("--header <boolean>", "whether a table's first row names its columns").choices(["true", "false"]),
    new Option("--sheet <name>", "the sheet of an .xlsx file, by name or from 1 (default: the first)"),
  ];
  for (const option of options) command.addOption(option.helpGroup("Options for local data files:"));
  return command;
}

export function uploadOptionsOf(command: Command): FileReadOptions {
  const { encoding, header, sheet } = command.opts<Partial<Record<keyof FileReadOptions, string>>>();
  return { encoding, header: header === undefined ? undefined : header === "true", sheet };
}
