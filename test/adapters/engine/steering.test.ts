import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { addition, removal } from "../../../src/domain/analysis/direction.ts";
import { sliceOf } from "../../../src/domain/analysis/nd-array.ts";
import { Pcg64 } from "../../../src/domain/random.ts";
import { ScratchEngine } from "../../support/engine.ts";

const engine = new ScratchEngine({ threads: 1 });
afterAll(() => engine.close());

const prompt = [5, 9, 2, 7, 11];
const greedy = { prompt, count: 1, maxTokens: 4, temperature: 0, stop: [] };
const closeTo = (values) => values.map((value) => expect.closeTo(value, 3));

function logprobsOf(logits, tokens) {
  return tokens.slice(1).map((token, at) => {
    const { data } = sliceOf(logits, at);
    return data[token] - Math.log(data.reduce((sum, logit) => sum + Math.exp(logit), 0));
  });
}

describe.each(["smollm2", "gpt2", "lfm2", "qwen3_5"])("a steered %s", (name) => {
  const model = { source: join(import.meta.dirname, "../../fixtures/architectures", name) };

  async function steeringAt(hook, choice) {
    const random = new Pcg64(1);
    const vector = Array.from({ length: (await engine.residualStream(model)).width }, () => random.random() - 0.5);
    return { direction: "a001/any", hook, vector, ...choice };
  }

  test.each([
    ["blocks.0.hook_resid_post", { mode: "add", strength: -2 }],
    ["blocks.1.hook_resid_mid", { mode: "add", strength: 3 }],
    ["blocks.0.hook_resid_post", { mode: "project_out" }],
  ])("samples and scores as the inspector does with the same edit: %s %o", async (hook, choice) => {
    const steering = await steeringAt(hook, choice);
    // The plain sampler reads the prompt first, so a shared prefix cache would show.
    const plain = await engine.openSampler({ model });
    const before = await plain.sample(greedy);
    const steered = await engine.openSampler({ model, steering });
    const [reply] = await steered.sample(greedy);
    const tokens = [...prompt, ...reply.tokens];

    const inspector = await engine.openInspector({ model });
    const direction = { hook, vector: { data: Float32Array.from(steering.vector), dims: [steering.vector.length] } };
    const edits =
      choice.mode === "add" ? [addition(direction, choice.strength)] : removal(direction, inspector.structure);
    const [{ logits }] = await inspector.run([{ tokens, edits, logits: { positions: [...tokens.keys()] } }]);
    const expected = logprobsOf(logits, tokens);

    expect(await steered.logprobs(tokens)).toEqual(closeTo(expected));
    expect(reply.logprobs).toEqual(closeTo(expected.slice(prompt.length - 1)));
    expect(await plain.logprobs(tokens)).not.toEqual(closeTo(expected));
    expect(await plain.sample(greedy)).toEqual(before);
  });

  test("is the plain model at strength 0", async () => {
    const steering = await steeringAt("blocks.0.hook_resid_post", { mode: "add", strength: 0 });
    const [plain, steered] = [await engine.openSampler({ model }), await engine.openSampler({ model, steering })];
    expect(await steered.sample(greedy)).toEqual(await plain.sample(greedy));
    expect(await steered.logprobs(prompt)).toEqual(await plain.logprobs(prompt));
  });
});
