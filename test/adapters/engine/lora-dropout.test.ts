import { expect, test } from "vitest";
import { floats, input } from "../../../src/adapters/engine/graph/tensor.ts";
import { AdapterTrainer } from "../../../src/adapters/engine/training/adapter-trainer.ts";
import { LoraDropout } from "../../../src/adapters/engine/weights/lora-dropout.ts";
import { dot } from "../../../src/domain/analysis/nd-array.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";
import { fillUniform } from "../../../src/domain/random.ts";
import { TOKENS } from "../../support/export.ts";
import { datumOf, loadFixture, relativeError } from "./support.ts";

const { model } = loadFixture("smollm2");
const lora = model.lora({ rank: 2, alpha: 6, roles: ["attention", "mlp", "unembed"] });
const VALUES = fillUniform(new Float32Array(lora.size), 0.2, [0]);
// 97 tokens make two attention tiles of 49, so the pass has a row of padding.
const DATA = [datumOf(Array.from({ length: 98 }, (_, i) => TOKENS[i % TOKENS.length]))];

function trainerWith(dropout, { values = VALUES, ...settings } = {}) {
  return new AdapterTrainer(model, engineSettingsSchema.parse(settings), { lora, values }, undefined, dropout);
}

test("each module drops its own share of the inputs, and scales the rest up", async () => {
  const [tokens, width] = [200, 50];
  const [x, a, dropout] = [input(), input(), new LoraDropout()];
  const projection = { role: "mlp", inputWidth: width, modules: [{}, {}] };
  const program = await model.compile(dropout.down(projection, x, a, Array(projection.modules.length).fill(width)));
  // With ones for x and the identity for each A, the outputs are the masks.
  const identities = new Float32Array(2 * width * width).map((_, i) =>
    Number(Math.floor(i / width) % width === i % width),
  );
  const [first, second] = await program.run([
    [x, floats(new Float32Array(tokens * width).fill(1), [tokens, width])],
    [a, floats(identities, [2 * width, width])],
    ...dropout.feed({ rate: 0.2, seed: [0] }, tokens, 0),
  ]);
  const share = (holds) => first.data.filter((_, i) => holds(i)).length / first.data.length;
  expect(new Set(first.data)).toEqual(new Set([0, 1.25]));
  expect(share((i) => first.data[i] === 0)).toBeCloseTo(0.2, 1.5);
  expect(share((i) => first.data[i] === 0 && second.data[i] === 0)).toBeCloseTo(0.04, 1.7);
  expect(share((i) => first.data[i] === 0 && first.data[i + width] === 0)).toBeCloseTo(0.04, 1.7);
});

test("only backward passes drop inputs, and each draws new masks", async () => {
  const trainer = trainerWith({ rate: 0.3, seed: 0 });
  const plain = await trainerWith(undefined).forward(DATA);
  expect(await trainer.forward(DATA)).toEqual(plain);
  const passes = [plain, await trainer.forwardBackward(DATA), await trainer.forwardBackward(DATA)];
  trainer.adam.steps.set("any", 1);
  trainer.optimStep({ learningRate: 0, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0, gradClipNorm: 0 });
  passes.push(await trainer.forwardBackward(DATA), await trainerWith({ rate: 0.3, seed: 1 }).forwardBackward(DATA));
  expect(new Set(passes.map(({ loss }) => loss.toFixed(3))).size).toBe(5);
});

test("the gradient is the slope of the loss under the same masks, also when blocks are recomputed", async () => {
  const dropout = { rate: 0.3, seed: 0 };
  const [trainer, recomputing] = [trainerWith(dropout), trainerWith(dropout, { memory_gb: 0.001 })];
  await trainer.forwardBackward(DATA);
  await recomputing.forwardBackward(DATA);
  expect(relativeError(recomputing.gradient, trainer.gradient)).toBeLessThan(1e-5);

  const direction = fillUniform(new Float32Array(lora.size), 1, [1]);
  const lossAt = async (distance) => {
    const values = VALUES.map((value, i) => value + distance * direction[i]);
    return (await trainerWith(dropout, { values }).forwardBackward(DATA)).loss;
  };
  const slope = ((await lossAt(1e-4)) - (await lossAt(-1e-4))) / 2e-4;
  expect(relativeError([dot(trainer.gradient, direction)], [slope])).toBeLessThan(0.01);
});
