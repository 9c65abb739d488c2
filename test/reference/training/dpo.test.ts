import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Safetensors } from "../../../src/adapters/engine/weights/safetensors.ts";
import { Models } from "../../../src/app/models/models.ts";
import { OPTIMIZER_FILE } from "../../../src/domain/runs/checkpoint.ts";
import { dpoMetrics, interleave, linearSurrogate, scorePairs } from "../../../src/domain/training/dpo.ts";
import { dpoSpecSchema } from "../../../src/domain/training/dpo-spec.ts";
import { renderPair } from "../../../src/domain/training/pair-data.ts";
import { relativeError } from "../../adapters/engine/support.ts";
import { ScratchEngine } from "../../support/engine.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";
import { pythonEnv, TORCH } from "../support/python.ts";

const python = await pythonEnv("trl", [TORCH, "transformers==5.27.1", "peft==0.22.0", "trl==1.20.0"]);

const SPEC = dpoSpecSchema.parse({
  kind: "dpo",
  base_model: "HuggingFaceTB/SmolLM2-135M-Instruct",
  dataset: "unused",
  beta: 0.3,
});
const LORA = { rank: 4, alpha: 32, seed: 0, trainAttention: true, trainMlp: true, trainUnembed: false };
const ADAM = { learningRate: 1e-4, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0, gradClipNorm: 0 };

const chat = (roles, ...texts) => texts.map((content, i) => ({ role: roles[i % roles.length], content }));
const ROWS = [
  [["What is 2 + 2?"], "It is 4.", "It is twenty-two, of course."],
  [["Hi", "Hello!", "Name a fruit."], "A pear is one.", "No."],
  [["Où est Paris ?"], "En France.", "En Italie."],
].map(([turns, chosen, rejected]) => ({
  prompt: [...chat(["system"], "Be brief."), ...chat(["user", "assistant"], ...turns)],
  chosen: chat(["assistant"], chosen),
  rejected: chat(["assistant"], rejected),
}));

test("the loss, metrics and gradient are those of TRL's DPOTrainer", async () => {
  let models;
  await serve({
    rebind: (container) => {
      models = container.get(Models);
    },
  });
  const { renderer, pinned } = await models.resolve(SPEC.base_model);
  const pairs = ROWS.map((values, line) => renderPair({ renderer }, { line, values }, SPEC).pair);
  const data = interleave(pairs);

  const engine = new ScratchEngine({ precision: "fp32" });
  onTestFinished(() => engine.close());
  const open = (start) => engine.openTrainer({ owner: "e001", model: pinned.base, start });
  const trainer = await open({ lora: LORA });
  const learn = async (batch, name) => {
    await trainer.forwardBackward(batch);
    await trainer.optimStep(ADAM);
    return { path: (await trainer.save(name)).statePath, ...(await trainer.forward(data)) };
  };
  // Neither is the base model, and the policy has moved the right way on one pair and the wrong way on another.
  const reference = await learn([data[4]], "reference");
  const policy = await learn([data[0], data[3]], "policy");
  const scored = scorePairs(pairs, policy.logprobs, reference.logprobs);

  // With no momentum, Adam's first moment after one step is the gradient.
  const probe = await open({ statePath: policy.path, optimizer: false });
  await probe.forwardBackward(linearSurrogate(scored, SPEC.beta));
  await probe.optimStep({ ...ADAM, beta1: 0 });
  const moments = Safetensors.ofFile(join(engine.folder, (await probe.save("probe")).statePath, OPTIMIZER_FILE));

  const folder = scratchFolder();
  const gradient = join(folder, "gradient.safetensors");
  const trl = await python.run(join(import.meta.dirname, "trl_dpo.py"), {
    model: (await engine.hub.fetch(pinned.base, "weights")).path,
    policy: join(engine.folder, policy.path),
    reference: join(engine.folder, reference.path),
    ...{ rows: ROWS, beta: SPEC.beta, folder, gradient },
  });

  const ours = dpoMetrics(scored, SPEC.beta);
  const theirs = Safetensors.ofFile(gradient);
  const flat = (file, suffix = "") =>
    theirs.names.flatMap((name) => [...file.read(name + suffix, theirs.layout(name).dims).data]);
  const gradientError = relativeError(flat(moments, ".exp_avg"), flat(theirs));
  console.log({ ours, trl, gradientError });
  expect(Math.abs(ours.dpo_loss - Math.LN2)).toBeGreaterThan(0.01);
  expect(ours.dpo_loss).toBeCloseTo(trl.loss, 3);
  expect(ours.accuracy).toBeCloseTo(trl["rewards/accuracies"], 6);
  expect(ours.margin).toBeCloseTo(trl["rewards/margins"], 3);
  expect(ours.chosen_reward).toBeCloseTo(trl["rewards/chosen"], 3);
  expect(ours.rejected_reward).toBeCloseTo(trl["rewards/rejected"], 3);
  expect(gradientError).toBeLessThan(1e-3);
});
