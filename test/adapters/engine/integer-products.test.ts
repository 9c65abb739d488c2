import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { OnnxRuntime } from "../../../src/adapters/engine/graph/runtime.ts";
import { floats, input, weight } from "../../../src/adapters/engine/graph/tensor.ts";
import { readArchitecture } from "../../../src/adapters/engine/models/read-architecture.ts";
import { ResidentModel } from "../../../src/adapters/engine/resident-model.ts";
import { AdapterTrainer } from "../../../src/adapters/engine/training/adapter-trainer.ts";
import { floatMatrix } from "../../../src/adapters/engine/weights/frozen-matrix.ts";
import { IntegerProducts } from "../../../src/adapters/engine/weights/integer-products.ts";
import { writeSafetensors } from "../../../src/adapters/engine/weights/safetensors.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";
import { fillUniform } from "../../../src/domain/random.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { datumOf, relativeError } from "./support.ts";

const runtime = new OnnxRuntime({ device: "cpu", threads: 1 });
const random = (dims, seed) => floats(fillUniform(new Float32Array(dims[0] * dims[1]), 1, [seed]), dims);

test("each row's product is near float32's, beside a huge row, a row of zeros and an outlier", async () => {
  const [w, operand] = [random([128, 128], 0), random([4, 128], 1)];
  operand.data.fill(0, 0, 128);
  for (let i = 128; i < 256; i++) operand.data[i] *= 1e6;
  operand.data[300] = 40;

  const [x, products] = [input(), await IntegerProducts.open(runtime)];
  const matrices = [products.matrix(() => w, 128, 128), floatMatrix(weight(w))];
  const outputs = matrices.flatMap((matrix) => [matrix.forward(x, undefined, false), matrix.backward(x)]);
  await products.roundWeights();
  const [forward, backward, ...exact] = await (await runtime.compile(outputs)).run([[x, operand]]);

  for (const [i, { data }] of [forward, backward].entries()) {
    expect(data.subarray(0, 128).every((value) => value === 0)).toBe(true);
    for (const start of [128, 256, 384]) {
      const error = relativeError(data.subarray(start, start + 128), exact[i].data.subarray(start, start + 128));
      expect(error).toSatisfy((value) => value > 1e-4 && value < 0.03);
    }
  }
});

// Rotation turns a row with a single number into the largest code throughout.
test.each([64, 7])("a product of the largest codes does not overflow, over %i inputs", async (width) => {
  const identity = floats(
    Array.from({ length: width ** 2 }, (_, cell) => Number(cell % (width + 1) === 0)),
    [width, width],
  );
  const [x, products] = [input(), await IntegerProducts.open(runtime)];
  const output = products.matrix(() => identity, width, width).forward(x, undefined, false);
  await products.roundWeights();
  const [product] = await (await runtime.compile([output])).run([[x, identity]]);
  expect(relativeError(product.data, identity.data)).toBeLessThan(0.02);
});

/** A random Llama of one layer, just wide enough to be trained in integers. */
function wideModel() {
  const [folder, width] = [scratchFolder(), 384];
  const sizes = { vocab_size: 48, hidden_size: width, intermediate_size: 96, num_attention_heads: 6 };
  const config = { model_type: "llama", ...sizes, num_hidden_layers: 1, max_position_embeddings: 64 };
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  const architecture = readArchitecture(folder, "wide");
  const matrices = [...architecture.projections, architecture.unembed]
    .flatMap(({ modules, inputWidth }) => modules.map((module) => [module.name, [module.width, inputWidth]]))
    .concat([["model.embed_tokens", [48, width]]])
    .map(([name, dims], i) => [
      `${name}.weight`,
      floats(
        random(dims, i).data.map((value) => value / 12),
        dims,
      ),
    ]);
  const gains = ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"].map((name) => [
    `model.${name}.weight`,
    floats(Array(width).fill(1)),
  ]);
  writeFileSync(join(folder, "model.safetensors"), writeSafetensors([...matrices, ...gains]));
  return new ResidentModel(architecture, folder, engineSettingsSchema.parse({ threads: 1 }));
}

test("training rounds the backward pass, the forward pass only where that is allowed, and nothing under fp32", async () => {
  const model = wideModel();
  const lora = model.lora({ rank: 2, alpha: 4, roles: ["attention", "mlp"] });
  const train = async (precision, roughLogprobs) => {
    const adapter = { lora, values: lora.initialValues(0) };
    const trainer = new AdapterTrainer(model, engineSettingsSchema.parse({ precision }), adapter);
    const { logprobs } = await trainer.forwardBackward([datumOf([1, 5, 9, 2, 40, 7, 7, 3])], { roughLogprobs });
    return { logprobs: logprobs[0], gradient: [...trainer.gradient] };
  };
  const isNear = (error) => error > 1e-4 && error < 0.05;

  const exact = await train("fp32", false);
  expect(await train("fp32", true)).toEqual(exact);
  const backward = await train("auto", false);
  expect(backward.logprobs).toEqual(exact.logprobs);
  expect(relativeError(backward.gradient, exact.gradient)).toSatisfy(isNear);

  const both = await train("auto", true);
  expect(relativeError(both.logprobs, exact.logprobs)).toSatisfy(isNear);
  expect(relativeError(both.gradient, exact.gradient)).toSatisfy(isNear);
  await model.release();
  expect(await train("auto", true)).toEqual(both);
});
