import { readFileSync } from "node:fs";
import { parse } from "csv-parse/sync";
import { expect, it } from "vitest";
import { project } from "../../adapters/cli/run-cli.ts";
import { AWKWARD_REPLIES, serveReplay } from "../../support/replay.ts";

const rows = (count) => Array.from({ length: count }, (_, i) => ({ question: `q${i}`, answer: "yes" }));

it("compares 40 shared items, of which 20 are right in both runs, 12 wrong in both and 8 right only in one", async () => {
  const api = await serveReplay((model, question) => (Number(question.slice(1)) < Number(model) ? "yes" : "no"));
  await api.addRows("items", rows(40));
  await api.addRows("shuffled", rows(45).reverse());
  await api.evaluate("20", "items");
  await api.evaluate("28", "items");
  await api.evaluate("28", "shuffled", { system_prompt: "Be brief." });
  await api.evaluate("28", "items", { limit: 4 });

  const pair = "baseline=v001&candidate=v002";
  const { scores, warnings } = await api.get(`/v1/comparisons?${pair}`);
  expect(scores.exact).toMatchObject({ delta: 0.2, improved: 8, regressed: 0, n: 40, candidate_mean: 0.7 });
  expect(scores.exact.p_value).toBe(0.0078125);
  expect(scores.exact.ci95[0]).toBeGreaterThan(0);
  expect(warnings).toEqual([]);
  expect((await api.get("/v1/comparisons?baseline=v001&candidate=v003")).scores.exact).toEqual({
    ...scores.exact,
    missing_share: expect.closeTo(5 / 45),
  });

  const first = await api.get(`/v1/comparisons/flips?${pair}&limit=5`);
  const rest = await api.get(`/v1/comparisons/flips?${pair}&limit=5&cursor=${first.next_cursor}`);
  expect(rest.next_cursor).toBeNull();
  expect(
    [...first.data, ...rest.data].map(({ baseline: a, candidate: b }) => [
      a.sample.row_id,
      a.sample.output,
      b.sample.output,
    ]),
  ).toEqual([20, 21, 22, 23, 24, 25, 26, 27].map((id) => [id, "no", "yes"]));
  expect((await api.get(`/v1/comparisons/flips?${pair}&change=regressed`)).data).toEqual([]);
  expect((await api.get(`/v1/comparisons/flips?${pair}&scorer=exat`)).detail).toContain("They share: exact");
  expect((await api.call("/v1/comparisons?baseline=v001&candidate=v009")).status).toBe(404);

  const cli = project();
  const compare = (...args) => cli.run("compare", ...args, "--server", api.url);
  expect(await compare("v002", "v001")).toMatchObject({ code: 0, stdout: expect.stringContaining("-20.0 points") });
  expect((await compare("v001", "v002", "--fail-on-regression")).code).toBe(0);
  expect((await compare("v002", "v001", "--fail-on-regression", "--markdown", cli.path("c.md"))).code).toBe(4);
  expect(readFileSync(cli.path("c.md"), "utf8")).toContain("| exact 1 to 0 | q20 | yes | yes | no |");
  expect((await compare("v002", "v001", "--tolerance", "0.1")).code).toBe(4);
  expect((await compare("v002", "v001", "--tolerance", "0.25")).code).toBe(0);
  expect((await compare("v002", "v001", "--alpha", "5")).code).toBe(2);
  const unsure = await compare("v002", "v004", "--fail-on-regression", "--json");
  expect([unsure.code, JSON.parse(unsure.stdout).gate.verdict]).toEqual([5, "inconclusive"]);
});

it("exports every sample, with replies kept as text", async () => {
  const replies = [...AWKWARD_REPLIES, "yes", 400];
  const api = await serveReplay((_, question) => replies[question.slice(1)] ?? "no");
  await api.addRows("items", [...rows(replies.length), { question: "open", answer: "<think>no target</think>" }]);
  await api.evaluate("m", "items");
  const cli = project();
  const exported = async (name) => {
    expect((await cli.run("eval", "export", "v001", cli.path(name), "--server", api.url)).code).toBe(0);
    return readFileSync(cli.path(name), "utf8");
  };

  const samples = await api.list("v001", "samples");
  expect(
    (await exported("a.jsonl"))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toEqual(samples);

  const records = parse(await exported("a.csv"), { bom: true, columns: true });
  expect(records.map(({ output }) => output.replace(/^'/, ""))).toEqual(samples.map(({ output }) => output ?? ""));
  expect(records.filter(({ output }) => /^[=+\-@\t\r]/.test(output))).toEqual([]);

  const junit = await exported("a.xml");
  expect(junit).toContain(`tests="${samples.length}" failures="${AWKWARD_REPLIES.length}" errors="1" skipped="1"`);
  const markdown = await exported("a.md");
  expect(markdown.match(/^\| \d+ \|/gm)).toHaveLength(samples.length);
  for (const text of [junit, markdown]) expect(text).not.toMatch(/<script|\]\]>|[^\P{Cc}\n\t]/u);

  expect(await cli.run("eval", "export", "v001", cli.path("a.txt"))).toMatchObject({ code: 2 });
});
