import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf } from "../../../domain/errors.ts";
import { cannotExport } from "./parse-adapter.ts";

const configJsonSchema = z.record(z.string(), z.unknown());
export type ConfigJson = z.infer<typeof configJsonSchema>;

export function readConfigFile(folder: string, name: string): ConfigJson {
  try {
    return configJsonSchema.parse(JSON.parse(readFileSync(join(folder, name), "utf8").trim()));
  } catch (error) {
    throw cannotExport(`the base model's ${name} is unreadable (${messageOf(error)})`);
  }
}
