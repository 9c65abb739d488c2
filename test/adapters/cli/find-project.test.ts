import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { fakeTerminal, runCli } from "./run-cli.ts";

/** A project, with the CLI run two folders down. */
function nested() {
  const root = scratchFolder();
  const here = join(root, "a", "b");
  mkdirSync(here, { recursive: true });
  writeFileSync(join(root, "tunesmith.yaml"), "models: { mine: { model: builtin/tiny } }");
  writeFileSync(join(root, ".env"), "TUNESMITH_MODELS__OTHER__MODEL=builtin/tiny");
  const before = process.cwd();
  process.chdir(here);
  onTestFinished(() => process.chdir(before));
  async function run(...args: string[]) {
    const { terminal, written } = fakeTerminal();
    await runCli(args, terminal);
    return written.stdout + written.stderr;
  }
  return { root, here, run };
}

test("a subfolder uses the project's config, .env and data, and a typed path is relative to the subfolder", async () => {
  const { root, here, run } = nested();
  writeFileSync(join(here, "rows.csv"), "q,a\nHi,Yo\n");
  expect(await run("models", "list")).toMatch(/mine.*other/s);
  expect(await run("data", "add", "rows.csv")).toContain("Added rows@");
  expect([root, here].map((folder) => existsSync(join(folder, ".tunesmith")))).toEqual([true, false]);
});

test("flags win, and are relative to the working folder", async () => {
  const { root, here, run } = nested();
  writeFileSync(join(here, "own.yaml"), "models: { own: { model: builtin/tiny } }");
  expect(await run("models", "list", "--data-dir", "kept")).toContain("mine");
  expect([join(here, "kept"), join(root, ".tunesmith")].map(existsSync)).toEqual([true, false]);
  const listed = await run("models", "list", "--config", "own.yaml");
  expect(listed).toContain("own");
  expect(listed).not.toContain("mine");
});

test("a folder that has data of its own keeps it", async () => {
  const { root, here, run } = nested();
  mkdirSync(join(here, ".tunesmith"));
  expect(await run("models", "list")).not.toContain("mine");
  expect(existsSync(join(root, ".tunesmith"))).toBe(false);
});
