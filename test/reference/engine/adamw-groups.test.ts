import { join } from "node:path";
import { expect, test } from "vitest";
import { unfrozenByPhase } from "../../../src/domain/training/training-schedule.ts";
import { datumOf, loadFixture, relativeError } from "../../adapters/engine/support.ts";
import { pythonEnv, TORCH } from "../support/python.ts";

const python = await pythonEnv("transformers", [TORCH, "transformers==5.27.1", "peft==0.22.0"]);

test("phased updates match PyTorch's AdamW with added parameter groups", async () => {
  const trainer = loadFixture("smollm2").trainer();
  const { lora, values } = trainer.adapter;
  const names = [...lora.layout.keys()];
  const byModule = (flat) => {
    const tensors = [...lora.named(flat)];
    const of = (name) => tensors.flatMap(([key, { data }]) => (key.includes(`${name}.lora_`) ? [...data] : []));
    return Object.fromEntries(names.map((name) => [name, of(name)]));
  };
  const patterns = [["layers.1.mlp"], ["q_proj", "v_proj"], ["layers.0.mlp"]].map((adapters) => ({ adapters }));
  const groups = unfrozenByPhase(patterns, names).map((adapters, i) => ({ adapters, learningRate: 0.01 / (i + 1) }));
  const adam = { learningRate: 0, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0.1, gradClipNorm: 1 };

  const first = byModule(values);
  const [phases, norms] = [[], []];
  for (const [phase, group] of groups.entries()) {
    const gradients = [];
    for (let step = 0; step < 4; step++) {
      await trainer.forwardBackward([datumOf([1, 5 + step, 9 + phase, 3, 7])]);
      gradients.push(byModule(trainer.gradient));
      norms.push(trainer.optimStep({ ...adam, groups: groups.slice(0, phase + 1) }).gradNorm);
    }
    phases.push({ ...group, gradients });
  }

  const torch = await python.run(join(import.meta.dirname, "adamw_groups.py"), { adam, values: first, phases });
  expect(Math.max(...norms)).toBeGreaterThan(adam.gradClipNorm);
  expect(relativeError(norms, torch.norms)).toBeLessThan(1e-5);
  const last = byModule(values);
  for (const name of names) {
    const change = (now) => now[name].map((value, i) => value - first[name][i]);
    const thawed = groups.some(({ adapters }) => adapters.includes(name));
    if (thawed) expect(relativeError(change(last), change(torch.values))).toBeLessThan(1e-4);
    else expect(last[name]).toEqual(first[name]);
  }
});
