import { expect, test } from "vitest";
import { serve } from "../../support/service.ts";

const prompt = { text: "ab a", corrupted: "cb a", correct: "b", incorrect: "c" };
const spec = (ops, prompts = [prompt]) => ({ kind: "analysis", model: "builtin/tiny", prompts, ops });

test("the methods compose in one run, and refuse what they cannot measure", async () => {
  const api = await serve();
  const ablation = { type: "ablation", target: { top: 2, from: "direct_attribution" } };
  const ops = [
    "logit_lens",
    "direct_attribution",
    "attention",
    "activation_patching",
    "attribution_patching",
    ablation,
  ];
  const { id, result, error } = await api.run(spec(ops));
  expect(error).toBeFalsy();
  const names = (ranked) => ranked.map(({ component }) => component);
  expect(names(result.ablation.each)).toEqual(names(result.direct_attribution.top).slice(0, 2));
  const { figures } = await api.get(`/v1/runs/${id}/operations/attention`);
  expect(figures.map(({ kind }) => kind)).toEqual(["heatmap", "heatmap", "heatmaps"]);

  const refusals = [
    [spec(["activation_patching"], [{ ...prompt, corrupted: "cb aa" }]), /4 tokens and its corrupted text has 5/],
    [spec(["attribution_patching"], [{ ...prompt, corrupted: prompt.text }]), /nothing to patch/],
    [spec([{ type: "ablation", target: { top: 2 } }]), /needs the output `ranking`/],
    [spec([{ type: "ablation", target: [9.1] }]), /such as L9H10/],
    [spec([{ type: "ablation", method: "mean", positions: "last" }]), /Add prompts/],
    [spec([{ type: "logit_lens", prompt: 1 }]), /run from 0 to 0/],
  ];
  for (const [refused, detail] of refusals) {
    expect(await api.post("/v1/runs", refused)).toMatchObject({
      status: 422,
      body: { detail: expect.stringMatching(detail) },
    });
  }
  const missing = await api.run(spec([{ type: "ablation", target: ["L7H0"] }]));
  expect(missing.error.message).toMatch(/has no L7H0. It has 2 layers/);
  const mirrored = [prompt, { ...prompt, text: prompt.corrupted, corrupted: prompt.text }];
  const gapless = await api.run(spec(["attribution_patching"], mirrored));
  expect(gapless.error.message).toMatch(/nothing to restore/);
});
