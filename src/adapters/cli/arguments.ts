import { InvalidArgumentError } from "commander";
import { pinnedRef } from "../../domain/data/datasets/dataset.ts";
import type { Connection } from "./context.ts";
import { uploadFile } from "./local-files.ts";
import { localFile } from "./spec-file.ts";

export const CONFIG_OVERRIDES = ["[overrides...]", "config values, as key.subkey=value"] as const;

/** Local files are uploaded under this name, so that looking at one never changes what another name means. */
export const SCRATCH = "scratch";

/** For an option that can be given several times. */
export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError(`"${text}" is not a whole number.`);
}

/** A reference that a server takes, for an argument that is either one already or a local file. */
export async function storedDataset(connection: Connection, argument: string, name?: string): Promise<string> {
  const file = localFile(argument, ".");
  return file === undefined ? argument : pinnedRef(await uploadFile(connection, file, { name }));
}
