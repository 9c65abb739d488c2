import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { runCli } from "../../../src/adapters/cli/cli.ts";
import { safetensorsFiles } from "../../../src/adapters/engine/weights/safetensors.ts";
import { logitDiff } from "../../../src/domain/analysis/ops/logit-diff.ts";
import { loss } from "../../../src/domain/analysis/ops/loss.ts";
import { fakeTerminal } from "../../adapters/cli/run-cli.ts";
import { serve } from "../../support/service.ts";

const TINY = { kind: "analysis", model: "builtin/tiny" };
const PROMPTS = [
  { text: "Ann and Tom met. Tom waved to ", correct: "A", incorrect: "T", label: "long" },
  { text: "1 + 1 = ", correct: "2", incorrect: "3", label: "short" },
];

test("an analysis is stored, exported, resumed where it stopped, and used by a later run", async () => {
  const api = await serve();
  onTestFinished(() => void vi.restoreAllMocks());
  const measured = vi.spyOn(logitDiff, "run");
  vi.spyOn(loss, "run").mockRejectedValueOnce(new Error("interrupted"));
  const ops = ["logit_diff", "loss"];
  expect(await api.run({ ...TINY, prompts: PROMPTS, ops })).toMatchObject({ id: "a001", status: "failed" });
  expect(await api.list("a001", "operations")).toMatchObject([{ name: "logit_diff" }]);

  await api.post("/v1/runs/a001/resume", {});
  const { result } = await api.finished("a001");
  expect(measured).toHaveBeenCalledOnce();
  const { mean, values } = result.logit_diff;
  expect(mean).toBeCloseTo((values[0] + values[1]) / 2);

  // The log of the odds, by another route: the losses of the two answers as targets.
  const targets = PROMPTS.flatMap(({ text, correct, incorrect }) =>
    [correct, incorrect].map((target) => ({ text, target })),
  );
  const losses = (await api.run({ ...TINY, prompts: targets, ops: ["loss"] })).result.loss.values;
  expect(values[0]).toBeCloseTo(losses[1] - losses[0], 3);
  expect(values[1]).toBeCloseTo(losses[3] - losses[2], 3);

  const stored = await api.get("/v1/runs/a001/operations/loss");
  expect(stored.data.prompts[1].tokens.join("")).toBe(" + 1 = ");
  expect((await api.get("/v1/runs/a001/export")).operations[1]).toEqual(stored);
  expect((await api.call("/v1/runs/a001/operations/los")).status).toBe(404);
  expect((await api.call("/v1/runs/a001/operations/loss/files/result.json")).status).toBe(404);
  expect((await api.get("/v1/runs/a001/export?format=csv")).detail).toContain("safetensors");

  const [spec, file] = [join(api.dataDir, "spec.json"), join(api.dataDir, "out/a.safetensors")];
  writeFileSync(spec, JSON.stringify({ model: TINY.model, prompts: PROMPTS, ops: ["logit_diff"] }));
  const { terminal, written } = fakeTerminal();
  expect(await runCli(["analysis", "run", spec, "--report", file, "--server", api.url], terminal)).toBe(0);
  expect(written.stdout).toMatch(/^logit_diff +mean +-?\d/);
  const tensors = safetensorsFiles.decode(readFileSync(file), file);
  expect(tensors["logit_diff.values"].data).toEqual(Float32Array.from(values));

  const sides = ["a", "b", "c", "x", "y", "z"].map((text, i) => ({ text, label: i < 3 ? "early" : "late" }));
  const find = { type: "concept_direction", positive: "early", negative: "late" };
  const edit = (direction?: string) => ({ type: "intervene", edits: [{ type: "add", direction }] });
  const first = await api.run({ ...TINY, prompts: sides, ops: [find] });
  const later = await api.run({ ...TINY, prompts: PROMPTS, from: first.id, ops: [edit()] });
  const named = await api.run({ ...TINY, prompts: PROMPTS, ops: [edit(`${first.id}/concept_direction`)] });
  expect(Math.abs(later.result.intervene.logit_diff.change)).toBeGreaterThan(0);
  expect(named.result).toEqual(later.result);

  await api.upload("rte", "premise,hypothesis,idx,label\nIt rains.,It is wet.,0,0\nIt rains.,It is dry.,1,1\n");
  const rte = parse(readFileSync(join(import.meta.dirname, "../../../config/rte.yaml"), "utf8"));
  const { id } = await api.run({ ...rte, ...TINY, first_token: true });
  expect((await api.get(`/v1/runs/${id}/operations/logit_diff`)).data.prompts).toMatchObject([
    { where: "line 2", text: expect.stringContaining('"It is wet."'), correct: "Y", incorrect: "N" },
    { where: "line 3", correct: "N", incorrect: "Y" },
  ]);
});

test("what cannot run is refused at submission, with its place and what to do", async () => {
  const api = await serve({
    overrides: [
      "providers.far.type=openai",
      "providers.far.base_url=http://127.0.0.1:9/v1",
      "providers.gpu.type=tinker",
      "providers.gpu.base_url=http://127.0.0.1:9",
      "models.big={provider: gpu, model: nobody/nothing}",
    ],
  });
  await api.upload("rows", "text,label\na,0\nb,-1\n");
  const rows = { prompts: undefined, dataset: "rows" };
  const refusals = [
    [{ model: "far:big" }, /far:big runs on "far", which gives out no activations/],
    [{ model: "big" }, /big runs on "gpu", which gives out no activations/],
    [{ ops: [{ type: "diff", base: "big" }] }, /ops\[0\]: diff: big runs on "gpu"/],
    [{ prompts: [{ text: "Hi", correct: "Ann", incorrect: "T" }] }, /prompts\[0\]: .*"Ann" is 3 tokens.*first_token/],
    [{ prompts: [{ text: "Hi", correct: " A", incorrect: " T" }], first_token: true }, /both answers start/],
    [{ prompts: [PROMPTS[0], "Hi"] }, /ops\[0\]: logit_diff: needs `correct`, which prompts\[1\] lacks/],
    [{ prompts: ["a".repeat(100_000)] }, /100,000 tokens/],
    [{ prompts: ["a"], ops: ["loss"] }, /one token/],
    [{ ops: ["logit_dif"] }, /Did you mean "?logit_diff/],
    [{ ops: ["loss", "loss"] }, /its own `name`/],
    [
      { ops: [{ type: "intervene", edits: [{ type: "add" }] }] },
      /ops\[0\]: intervene: needs the output `direction`.*Add concept_direction before it/,
    ],
    [{ from: "a009" }, /from: there is no run "a009"/],
    [{ system_prompt: "Be brief." }, /chat: true/],
    [{ dataset: "rows" }, /either `prompts` or `dataset`/],
    [{ ...rows, template: "{{ txt }}" }, /template: there is no column "txt"/],
    [{ ...rows, answers: { 0: "Y", 1: "N" } }, /Line 3: `answers` has no label "-1"/],
  ] as const;
  for (const [changes, message] of refusals) {
    const { status, body } = await api.post("/v1/runs", { ...TINY, prompts: PROMPTS, ops: ["logit_diff"], ...changes });
    expect.soft({ status, detail: body.detail }).toEqual({ status: 422, detail: expect.stringMatching(message) });
  }
  expect((await api.get("/v1/runs")).data).toEqual([]);
});
