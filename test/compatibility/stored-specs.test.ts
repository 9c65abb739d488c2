import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { evalSpecSchema } from "../../src/domain/evaluation/eval-spec.ts";
import { SPEC_SCHEMAS } from "../../src/domain/runs/spec-schemas.ts";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve } from "../support/service.ts";
import { FIXTURES } from "./interfaces.ts";

const FOLDERS = join(FIXTURES, "data-folders");

// Stored specs are used as they are, so a new key with a default needs a migration, or must be optional.
test.for(readdirSync(FOLDERS))("no spec that %s stored lacks a key that now has a default", async (name) => {
  const dataDir = scratchFolder();
  cpSync(join(FOLDERS, name, "data"), dataDir, { recursive: true });
  const { data: runs } = await (await serve({ dataDir, resume: false })).get("/v1/runs?archived=all&limit=100");
  expect(runs).not.toEqual([]);
  for (const { id, kind, spec } of runs) {
    expect((kind === "eval" ? evalSpecSchema : SPEC_SCHEMAS[kind]).parse(spec), id).toEqual(spec);
  }
});
