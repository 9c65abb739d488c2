import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf } from "../../../domain/errors.ts";
import { type ModelFile, wholeFile } from "../../../domain/models/export.ts";
import { cannotExport } from "./parse-adapter.ts";

const configJsonSchema = z.record(z.string(), z.unknown());
export type ConfigJson = z.infer<typeof configJsonSchema>;

export function readConfigFile(folder: string, name: string, prepare = (text: string): string => text): ConfigJson {
  try {
    return configJsonSchema.parse(JSON.parse(prepare(readFileSync(join(folder, name), "utf8").trim())));
  } catch (error) {
    throw cannotExport(`the base model's ${name} is unreadable (${messageOf(error)})`);
  }
}

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

/**
 * Returns a config file with changes. JavaScript would write 30.0 as 30, which transformers refuses where it wants a
 * float, so `change` sees such a number as a marked string, and it is written back as it was.
 */
export function changedConfigFile(folder: string, name: string, change: (config: ConfigJson) => ConfigJson): ModelFile {
  const marked = (token: string): string =>
    /[.eE]/.test(token) && Number.isInteger(Number(token)) ? `"\\u0000${token}"` : token;
  const config = readConfigFile(folder, name, (text) => text.replace(STRING_OR_NUMBER, marked));
  return wholeFile(name, `${JSON.stringify(change(config), null, 2).replace(/"\\u0000([\d.eE+-]+)"/g, "$1")}\n`);
}
