import { expect, it } from "vitest";
import { range } from "../../../src/domain/collections.ts";
import { compareScores, summariseScores } from "../../../src/domain/evaluation/score-summaries.ts";
import { project } from "../../adapters/cli/run-cli.ts";
import { serveReplay } from "../../support/replay.ts";

const TEAMS = ["Billing", "Billing", "Billing", "Sales", "Tech", "Tech"];

it("reports, breaks down, regrades, compares and gates a corpus score, and shows the confusions", async () => {
  const weak = (row) => ["billing", "billing", "billing", "billing", "tech", `I am not sure about ${row}.`][row % 6];
  const api = await serveReplay((model, row) => (model === "good" ? TEAMS[row % 6] : weak(row)));
  await api.addRows(
    "tickets",
    range(48).map((row) => ({ question: String(row), answer: TEAMS[row % 6], half: row < 24 ? "a" : "b" })),
  );
  const spec = { scorers: ["macro_f1", "chrf"], group_by: "half" };
  await api.evaluate("good", "tickets", spec);
  const { result } = await api.evaluate("weak", "tickets", spec);
  const mean = expect.closeTo((6 / 7 + 0 + 2 / 3) / 3, 12);
  expect(result.scores.macro_f1).toMatchObject({ mean, n: 48 });
  expect(result.groups.half[1].scores.macro_f1).toMatchObject({ mean, n: 24 });
  expect((await api.get("/v1/runs/v002/breakdown?by=half")).data).toEqual(result.groups.half);

  const samples = [await api.list("v001", "samples"), await api.list("v002", "samples")];
  const { scores } = await api.get("/v1/comparisons?baseline=v001&candidate=v002");
  for (const name of spec.scorers) {
    const [before, after] = samples.map((run) => run.map((sample) => sample.scores[name]));
    expect(result.scores[name]).toEqual(await summariseScores(name, after));
    expect(scores[name]).toMatchObject(await compareScores(name, before, after));
    expect(scores[name]).toMatchObject({
      baseline_mean: 1,
      candidate_mean: result.scores[name].mean,
      regressed: expect.any(Number),
    });
  }

  const confusion = await api.get("/v1/runs/v002/confusion");
  expect(confusion).toMatchObject({ scorer: "macro_f1", n: 48, fields: [], unexpected: { count: 8 } });
  expect(confusion.classes).toMatchObject([
    { label: "Billing", support: 24, predicted: 32, precision: 0.75, recall: 1, f1: 6 / 7 },
    { label: "Sales", precision: 0, recall: 0, taken_for: [{ label: "Billing", count: 8 }] },
    {
      label: "Tech",
      precision: 1,
      recall: 0.5,
      taken_for: [
        { label: "Tech", count: 8 },
        { label: null, count: 8 },
      ],
    },
  ]);
  expect((await api.get("/v1/runs/v002/confusion?scorer=f1")).detail).toContain("It has: macro_f1, chrf");

  const cli = project();
  const run = (...args) => cli.run(...args, "--server", api.url);
  expect((await run("eval", "confusion", "v002")).stdout).toMatch(
    /MISTAKEN FOR\nSales +0.0% +0.0% +0.0% +8 +8 Billing\n/,
  );
  expect((await run("compare", "v001", "v002", "--scorer", "macro_f1")).code).toBe(4);
  expect((await run("compare", "v002", "v001", "--fail-on-regression")).code).toBe(0);
  const regraded = JSON.parse((await run("eval", "regrade", "v002", "scorers=[exact,macro_f1]", "--json")).stdout);
  expect(regraded.result.scores.macro_f1).toEqual(result.scores.macro_f1);
  expect((await api.get("/v1/runs/v003/confusion?scorer=exact")).classes).toEqual(confusion.classes);
  expect((await run("eval", "regrade", "v002", "reducer={type: pass_at, k: 1}")).stderr).toContain("macro_f1 is not");
});

it("scores tool calls against those of each chat's last message, also in a regrade", async () => {
  const call = (name, args) => ({ id: "c", type: "function", function: { name, arguments: JSON.stringify(args) } });
  const made = { Oslo: call("weather", { city: "Oslo" }), Rome: call("weather", { city: "Roma", unit: "C" }) };
  const api = await serveReplay((_, city) => (made[city] ? { content: "", tool_calls: [made[city]] } : "Hello!"));
  const chat = (content, reply) => ({
    messages: [
      { role: "user", content },
      { role: "assistant", ...reply },
    ],
    tools: [{ name: "weather", parameters: { type: "object" } }],
  });
  const asks = ["Oslo", "Rome", "Bern"].map((city) => chat(city, { tool_calls: [call("weather", { city })] }));
  await api.addRows("chats", [...asks, chat("Hi", { content: "Hello!" })]);

  const { result, warnings } = await api.evaluate("m", "chats", { columns: undefined, scorers: ["tool_calls"] });
  expect([result.scores.tool_calls, warnings]).toMatchObject([{ mean: (2 * 3) / (5 + 6), n: 4 }, []]);
  expect(await api.get("/v1/runs/v001/confusion")).toMatchObject({
    fields: [
      { field: "weather", support: 3, precision: 1, recall: 2 / 3 },
      { field: "weather.city", support: 3, precision: 1 / 2, recall: 1 / 3 },
    ],
    unexpected: { count: 1, commonest: [{ text: "weather.unit", count: 1 }] },
  });
  expect(await api.text("/v1/runs/v001/export?format=csv")).toContain(
    '"weather({""city"":""Rome""})","weather({""city"":""Roma""',
  );

  await api.evaluate("m", "chats", { columns: undefined });
  const again = await api.run({
    kind: "eval",
    model: "replay:m",
    replies_from: "v002",
    scorers: ["exact", "tool_calls"],
  });
  expect(again.result.scores).toMatchObject({ exact: { mean: 1, n: 1 }, tool_calls: result.scores.tool_calls });
  const { scores } = await api.get("/v1/comparisons?baseline=v001&candidate=v003");
  expect(scores.tool_calls).toMatchObject({ n: 4, delta: 0, missing_share: 0 });
});
