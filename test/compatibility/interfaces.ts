import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { z } from "zod";
import { createProgram } from "../../src/adapters/cli/cli.ts";
import { configSchema } from "../../src/app/config/config.ts";
import * as api from "../../src/index.ts";
import * as testing from "../../src/testing/index.ts";
import { objectOf } from "./breaking-changes.ts";

export const FIXTURES = join(import.meta.dirname, "../fixtures/compatibility");

/** What is promised beside the HTTP API, whose document holds the run specs. Each is a schema, for one checker. */
export function currentInterfaces() {
  return {
    cli: commandSchema(createProgram({ ...process, command: "tunesmith" }).program),
    config: z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }),
    exports: namesSchema([
      ...exportedNames(api, "index.ts", "module-api.ts"),
      ...exportedNames(testing, "testing/index.ts").map((name) => `testing: ${name}`),
    ]),
    client: namesSchema(Object.keys(api.createClient({ url: "http://127.0.0.1" }))),
  };
}

function commandSchema(command: Command) {
  const value = ({ argChoices }) => ({ type: "string", enum: argChoices });
  return objectOf([
    ...command.commands.flatMap((each) => [each.name(), ...each.aliases()].map((name) => [name, commandSchema(each)])),
    ...command.registeredArguments.map((argument, i) => [`<${i + 1}>`, value(argument), argument.required]),
    ...command.options.flatMap((option) => {
      const schema = option.required || option.optional ? value(option) : { type: "boolean" };
      return [option.long, option.short].filter(Boolean).map((flag) => [flag, schema, option.mandatory]);
    }),
  ]);
}

/** Types are read from the source, since they leave no trace in the module. */
function exportedNames(module: object, ...files: string[]): string[] {
  const source = files.map((file) => readFileSync(join(import.meta.dirname, "../../src", file), "utf8")).join("");
  const types = Array.from(source.matchAll(/^export type \{([^}]*)\}/gm)).flatMap(([, names]) =>
    names.match(/\w+(?=\s*(,|$))/g),
  );
  return [...Object.keys(module), ...types.map((name) => `type ${name}`)];
}

function namesSchema(names: readonly string[]) {
  return objectOf(names.toSorted().map((name) => [name, {}]));
}
