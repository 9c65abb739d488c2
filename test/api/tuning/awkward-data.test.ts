import { expect, test } from "vitest";
import { serve } from "../../support/service.ts";
import { jsonl, QUICK_TUNE, tickets } from "../../support/tuning.ts";

/** Resolves to the finished run, or to `{error}` if it was refused. */
async function tune(rows, spec = {}) {
  const api = await serve();
  await api.upload("rows", jsonl(rows));
  const run = await api.run({ ...QUICK_TUNE, ...spec }).catch(({ message }) => ({ error: { message } }));
  const rowsOf = async (part) =>
    (await api.get(`/v1/datasets/t001-${part}/rows?limit=1000`)).data.map(({ values }) => values);
  return { ...run, rowsOf, get: api.get };
}

test("thirty rows give a model, and a warning that its score is rough", async () => {
  const { result, warnings } = await tune(tickets(30));
  expect(result.rows).toEqual({ train: 19, validation: 5, test: 6 });
  expect(warnings).toContain("With 5 validation rows and 6 test rows, the choice and the score are rough.");
  expect(result.conclusion[1]).toMatch(/So few test rows cannot show/);
});

test.each([
  ["ten rows", tickets(10), /only 10 of its rows have an input and a target in text, and it takes 20/],
  ["one class", tickets(40).map(({ text }) => ({ text, team: "bug" })), /every training row has the label "bug"/],
  [
    "only an id beside the text",
    tickets(40).map(({ text }, id) => ({ id, text })),
    /the rows are documents, with no answers/,
  ],
  [
    "only an id beside a question",
    tickets(40).map(({ text }, id) => ({ id, question: text })),
    /no column seems to hold the answer/,
  ],
  [
    "a target that is not JSON among those that are",
    tickets(40).map(({ text }, n) => ({ text, target: n === 6 ? "{'n': 6}" : `{"n": ${n}}` })),
    /Line 7: the target is not a JSON object or list/,
  ],
])("%s is refused, with the cause", async (_, rows, message) => {
  expect((await tune(rows, { candidates: ["nearest"] })).error.message).toMatch(message);
});

test("a class of one row is trained on, blank rows are skipped, and spellings of a label are merged", async () => {
  const odd = [
    { text: "sue you", team: "legal" },
    { text: "no label", team: " " },
    { text: "crash crash", team: "BUG " },
  ];
  const { warnings, rowsOf } = await tune([...odd, ...tickets(100)]);
  expect(await rowsOf("train")).toContainEqual(odd[0]);
  const all = [...(await rowsOf("train")), ...(await rowsOf("validation")), ...(await rowsOf("test"))];
  expect(new Set(all.map(({ team }) => team))).toEqual(new Set(["billing", "shipping", "bug", "legal"]));
  expect(warnings.join("\n")).toMatch(/Skipping .*line 2.* no target[\s\S]*can hardly be learned: "legal"/);
});

test("99:1 classes are scored by macro F1, which a constant answer does not pass", async () => {
  const rows = tickets(1000).map(({ text }, n) =>
    n % 100 ? { text: `${text} ${n}`, label: "fine" } : { text: `stolen card ${text}`, label: "fraud" },
  );
  const { result } = await tune(rows);
  expect(result).toMatchObject({ metric: "macro_f1", test: { mean: 1 } });
  expect(result.chance.test.mean).toBeLessThan(0.51);
});

test("several labels to a row are learned as a list", async () => {
  const [first, second] = [tickets(200, 1), tickets(200, 2)];
  const rows = first.map((a, n) =>
    n % 2 ? a : { text: `${a.text} ${second[n].text}`, team: `${a.team}; ${second[n].team}` },
  );
  const { spec, result, rowsOf, get } = await tune(rows);
  expect((await get("/v1/runs/t001/confusion")).fields.map(({ field }) => field)).toEqual([
    "billing",
    "bug",
    "shipping",
  ]);
  expect(spec).toMatchObject({ multi_label: true, label_separator: ";" });
  expect((await rowsOf("train")).map(({ team }) => team)).toContain('["billing","bug"]');
  expect(result).toMatchObject({ learned: true });
  expect(result.test.mean).toBeGreaterThan(0.9);
});

test("documents longer than the model's context are still classified", async () => {
  const rows = tickets(40).map(({ text, team }) => ({ text: `${text}. `.repeat(400), team }));
  const { result } = await tune(rows, { candidates: ["linear", "lora"] });
  expect(result.winner).toBe("linear");
  expect(result.test.mean).toBeGreaterThan(0.7);
});

test("text without spaces is classified, beside an id column", async () => {
  const chinese = (text) =>
    text.replace(/ /g, "").replace(/./g, (letter) => String.fromCodePoint(0x4e00 + letter.charCodeAt(0)));
  const { spec, result } = await tune(
    tickets(150).map(({ text, team }, n) => ({ 编号: n, 内容: chinese(text), 类别: chinese(team).slice(0, 2) })),
  );
  expect(spec.columns).toEqual({ input: "内容", target: "类别" });
  expect(result.test.mean).toBeGreaterThan(0.9);
});

test("chats need no columns", async () => {
  const chat = ({ text, team }) => ({
    messages: [
      { role: "system", content: "Route it." },
      { role: "user", content: text },
      { role: "assistant", content: team },
    ],
  });
  const { spec, result } = await tune(tickets(150).map(chat));
  expect([spec.columns, result.task, result.learned]).toEqual([undefined, "classification", true]);
});
