import { expect, onTestFinished, test, vi } from "vitest";
import { sliceOf } from "../../../src/domain/analysis/nd-array.ts";
import { gap, inspectorContract } from "../../contract/inspector.ts";
import { ScratchEngine } from "../../support/engine.ts";
import { ARCHITECTURES, datumOf, loadFixture } from "./support.ts";

for (const name of ["gpt2", "qwen3", "lfm2", "qwen3_5", "gemma4"]) {
  inspectorContract(name, () => loadFixture(name).inspector({ pack_tokens: 128 }), { plainStream: name !== "gemma4" });
}

async function logprobsOf(inspector, { input, targets }) {
  const [{ logits }] = await inspector.run([{ tokens: input, logits: { positions: [...input.keys()] } }]);
  return targets.map((target, position) => {
    const row = [...sliceOf(logits, position).data];
    return row[target] - Math.log(row.reduce((sum, logit) => sum + Math.exp(logit), 0));
  });
}

function opened(fixture, settings) {
  const inspector = fixture.inspector(settings);
  onTestFinished(() => inspector.close());
  return inspector;
}

test.each(ARCHITECTURES)("%s gives PEFT's logprobs", async (name) => {
  const fixture = loadFixture(name);
  const [datum] = fixture.expected.data;
  expect(gap(await logprobsOf(opened(fixture), datum), datum.logprobs)).toBeLessThan(1e-4);
});

test("a sweep over layers and heads compiles once, and old programs are released", async () => {
  const fixture = loadFixture("gpt2");
  const inspector = opened(fixture);
  const compile = vi.spyOn(fixture.model.runtime, "compile");
  for (const layer of [0, 1]) {
    const edits = [{ hook: `blocks.${layer}.attn.hook_z`, type: "zero", heads: [layer] }];
    await inspector.run([{ tokens: [1, 2, 3].slice(layer), edits, logits: { positions: [-1], tokens: [layer] } }]);
  }
  expect(compile).toHaveBeenCalledTimes(1);

  const release = vi.spyOn(await compile.mock.results[0].value, "release");
  for (const hook of Object.keys(inspector.structure.hooks).slice(0, 4))
    await inspector.run([{ tokens: [1], read: [hook] }]);
  expect(release).toHaveBeenCalledOnce();
});

test("a text whose patterns cannot fit in memory is refused", async () => {
  const inspector = opened(loadFixture("gpt2"), { memory_gb: 0.5 });
  const probe = { tokens: Array(200).fill(1), logits: { positions: [-1] } };
  await expect(inspector.run([probe])).rejects.toMatchObject({ code: "too_large" });
});

test("the back end looks inside a checkpoint, whose output layer has an adapter too", async () => {
  const engine = new ScratchEngine({ threads: 1 });
  onTestFinished(() => engine.close());
  const model = { source: "builtin/tiny" };
  const lora = { rank: 2, alpha: 8, seed: 1, trainAttention: true, trainMlp: true, trainUnembed: true };
  const trainer = await engine.openTrainer({ owner: "run", model, start: { lora } });
  const datum = datumOf([5, 6, 7, 8]);
  await trainer.forwardBackward([datum]);
  await trainer.optimStep({ learningRate: 0.05, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0 });
  const { samplerPath } = await trainer.save("one");
  const [base, tuned] = [await engine.openInspector({ model }), await engine.openInspector({ model, samplerPath })];

  const [expected] = (await trainer.forward([datum])).logprobs;
  expect(gap(await logprobsOf(tuned, datum), expected)).toBeLessThan(1e-4);
  expect(gap(await logprobsOf(base, datum), expected)).toBeGreaterThan(1e-2);
  const [all, one] = await tuned.run(
    [undefined, [8]].map((tokens) => ({ tokens: datum.input, logits: { positions: [-1], tokens } })),
  );
  expect(one.logits.data[0]).toBeCloseTo(all.logits.data[8], 4);
  await expect(tuned.run([{ tokens: [1], read: ["nothing"] }])).rejects.toMatchObject({ code: "invalid_request" });
});
