import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FolderArtifactStore } from "../../../src/adapters/artifacts/folder-artifact-store.ts";
import { artifactStoreContract, listed } from "../../../src/testing/contracts/artifact-store.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";

artifactStoreContract(async () => {
  const root = join(scratchFolder(), "not-made-yet");
  return async () => new FolderArtifactStore(root);
});

test("does not list what a crash left half written", async () => {
  const root = scratchFolder();
  for (const name of ["file", `file.${randomUUID()}.partial`, "file.12.partial"]) writeFileSync(join(root, name), "x");
  expect(await listed(new FolderArtifactStore(root), "")).toEqual({ file: 1 });
});
