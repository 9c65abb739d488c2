/**
 * `npm run fixtures` records what the built product promises, for test/compatibility to hold later versions to.
 * With the path of another version's dist/main.js, it records only that version's data folder.
 */

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { apiBreaks, inputBreaks } from "../test/compatibility/breaking-changes.ts";
import { currentInterfaces, FIXTURES } from "../test/compatibility/interfaces.ts";
import { recordDataFolder } from "../test/compatibility/record-data-folder.ts";

const { values, positionals } = parseArgs({ allowPositionals: true, options: { breaking: { type: "boolean" } } });
const [otherVersion] = positionals;

const bin = resolve(otherVersion ?? join(import.meta.dirname, "../dist/main.js"));
mkdirSync(FIXTURES, { recursive: true });
const { name, openapi } = await recordDataFolder(bin, join(FIXTURES, "data-folders"));
console.log(`Recorded the data folder ${name}.`);

for (const [name, now] of Object.entries(otherVersion ? {} : { openapi, ...currentInterfaces() })) {
  const path = join(FIXTURES, `${name}.json`);
  const before = existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : now;
  const breaks = name === "openapi" ? apiBreaks(before, now) : inputBreaks(before, now, name);
  if (breaks.length > 0 && !values.breaking) {
    console.error(`${name}.json was kept. To break these promises, pass --breaking:\n${breaks.join("\n")}`);
    process.exitCode = 1;
  } else {
    writeFileSync(path, `${JSON.stringify(now, null, 1)}\n`);
  }
}
