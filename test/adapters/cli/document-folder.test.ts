import { expect, test } from "vitest";
import { project } from "./run-cli.ts";

const TEXT = "Café rules\n\nBe kind.";
const rowsOf = (rows) => rows.map(({ values }) => values).sort((a, b) => (a.path < b.path ? -1 : 1));

test("a folder's documents become rows, however they were saved, and other files are skipped with a word", async () => {
  const { path, run, json } = project({
    "docs/LICENSE-2.0": TEXT,
    "docs/a/bom.md": `\ufeff${TEXT.replaceAll("\n", "\r\n")}\r\n`,
    "docs/a/b/wide.TXT": Buffer.from(`\ufeff${TEXT}`, "utf16le"),
    "docs/old.txt": Buffer.from(TEXT, "latin1"),
    "docs/empty.txt": "\n",
    "docs/.env": "KEY=1",
    "docs/logo.png": "x",
    "docs/program": Buffer.from([127, 0, 200]),
  });
  expect((await run("data", "add", path("docs"))).stderr).toMatch(/old\.txt: Line 1: .*--encoding windows-1252/);
  const { stderr } = await run("data", "add", path("docs"), "--encoding", "windows-1252");
  for (const note of [/hidden.*: \.env/, /empty files: empty\.txt/, /binary files: program/, /: logo\.png/])
    expect(stderr).toMatch(note);
  expect(rowsOf(await json("data", "sample", "docs"))).toEqual(
    ["LICENSE-2.0", "a/b/wide.TXT", "a/bom.md", "old.txt"].map((path) => ({ path, text: TEXT })),
  );
  expect((await run("tune", "docs")).stderr).toContain("the rows are documents");
});

test("a folder is trained on in one command, which tune points to", async () => {
  const { path, run } = project({
    "docs/one.md": "the cat sat on the mat. ".repeat(20),
    "none/a.csv": "input,target\nHi,Yo",
  });
  expect((await run("tune", path("docs"))).stderr).toContain(`tunesmith train run ${path("docs")}`);
  expect((await run("train", "run", path("none"))).stderr).toContain("has no documents");
  expect((await run("train", "run", path("docs"), "dataset=other")).stderr).toContain("Leave out dataset=");
  const settings = {
    dataset: path("none/a.csv"),
    columns: { input: "input", target: "target" },
    generation: { max_tokens: 2 },
  };
  const evals = `evals=${JSON.stringify([settings])}`;
  const { stdout } = await run("train", "run", path("docs"), "base_model=builtin/tiny", "max_length=16", evals);
  expect(stdout).toContain("v001");
  expect(stdout).toMatch(/perplexity before +[\d.]+ \(95% CI.*\n.*after.*\nchange in perplexity +-/);
});

test("a document over the limit on a row is named", async () => {
  const { path, run } = project({
    "docs/a.txt": "Short",
    "docs/b.txt": "long ".repeat(400),
    "c.yaml": "limits: {row_bytes: 1024}",
  });
  expect((await run("data", "add", path("docs"), "--config", path("c.yaml"))).stderr).toMatch(
    /b\.txt: .*over the limit/,
  );
});
