import { expect, test } from "vitest";
import { chatRow, jsonl } from "../../support/chats.ts";
import { fakeTerminal, project, runCli } from "./run-cli.ts";

test("derive runs its flags in the order typed, and splits last", async () => {
  const { path, run, json } = project({ "n.csv": `n\n${Array.from({ length: 20 }, (_, n) => n).join("\n")}\n` });
  const rows = async (...flags: string[]) => (await json("data", "derive", "out", path("n.csv"), ...flags)).rows;
  expect(await rows("--where", "n >= 8", "--take", "10")).toBe(10);
  expect(await rows("--take", "10", "--where", "n>=8")).toBe(2);
  expect(await rows("--where", "n in 1, 2,03")).toBe(2);
  const parts = await json("data", "derive", "mix", "n:1", "out:2", "--split", "1");
  expect(parts.map(({ dataset }) => [dataset.name, dataset.rows])).toEqual([
    ["mix-train", 2],
    ["mix-test", 1],
  ]);
  expect((await run("data", "derive", "x", "n", "--where", "n < 5", "--dry-run")).stdout).toContain("15: fails n < 5");
  expect(await run("data", "derive", "x", "n", "--where", "n")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not a condition"),
  });
});

test("check exits 1 on errors, and on warnings only if strict", async () => {
  const fine = chatRow("Hi", "Yo");
  const { path, run, json } = project({
    "bad.jsonl": jsonl([fine, chatRow("Hi")]),
    "twice.jsonl": jsonl([fine, fine]),
  });
  const bad = await run("data", "check", path("bad.jsonl"));
  expect([bad.code, bad.stdout]).toEqual([1, expect.stringContaining("line 2: there is no reply")]);
  expect(await json("data", "check", path("bad.jsonl"))).toMatchObject({ ok: false });
  expect((await run("data", "check", path("twice.jsonl"))).code).toBe(0);
  expect((await run("data", "check", path("twice.jsonl"), "--strict")).code).toBe(1);
});

test("show marks trained tokens with or without colour, and obeys no escape in the data", async () => {
  const { path, run } = project({ "d.jsonl": jsonl([chatRow("Hi\x1b[2J", "Yo")]) });
  const args = ["data", "show", path("d.jsonl"), "--model", "builtin/tiny"];
  const { stdout } = await run(...args);
  expect(stdout).toContain("assistant\n⟦Yo<|im_end|>⟧");
  expect(stdout).not.toContain("\x1b");

  const { terminal, written } = fakeTerminal();
  await runCli([...args, "--data-dir", path("data")], { ...terminal, env: { FORCE_COLOR: "1" } });
  expect(written.stdout).toContain("\x1b[32m⟦Yo");
  expect(written.stdout).not.toContain("\x1b[2J");
});
