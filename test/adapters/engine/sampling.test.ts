import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { slotLength } from "../../../src/adapters/engine/sampling/batch-sampler.ts";
import { PrefixCache } from "../../../src/adapters/engine/sampling/prefix-cache.ts";
import { drawToken } from "../../../src/adapters/engine/sampling/sequence.ts";
import { datumOf, loadFixture, relativeError } from "./support.ts";

const requests = fc.array(
  fc.record({
    prompt: fc.array(fc.nat(2), { minLength: 1, maxLength: 50, size: "max" }),
    maxTokens: fc.integer({ min: 1, max: 40 }),
    count: fc.integer({ min: 1, max: 2 }),
    temperature: fc.constantFrom(0, 0.7),
    seed: fc.nat(),
    stop: fc.constantFrom([], [5]),
  }),
  { minLength: 2, maxLength: 8 },
);

/** Prompts with less past than a convolution reads. The first four start together, and the rest take over their slots. */
const SHORT_REQUESTS = [[1], [2], [0], [1], [1, 2], [2], [1, 2, 0], [1, 2, 0, 1]].map((prompt, i) => ({
  prompt,
  ...{ maxTokens: 2 + i, count: 1, temperature: 0, stop: [] },
}));

function expectSameRollouts(actual, expected) {
  expect(actual.map(({ tokens }) => tokens)).toEqual(expected.map(({ tokens }) => tokens));
  const [ours, theirs] = [actual, expected].map((rollouts) => rollouts.flatMap(({ logprobs }) => logprobs));
  expect(relativeError(ours, theirs)).toBeLessThan(1e-5);
}

describe.each(["llama3", "mistral", "lfm2", "qwen3_5", "gpt2"])("sampling from %s", (name) => {
  const fixture = loadFixture(name);

  test("batching and cached prefixes change no token, and the trainer gives the same logprobs", async () => {
    const shared = fixture.sampler({ max_sequences: 4, pack_tokens: 24 });
    const property = fc.asyncProperty(requests, async (batch) => {
      const together = await Promise.all(batch.map((request) => shared.sample(request)));
      for (const [i, request] of batch.entries()) {
        const alone = await fixture.sampler({ max_sequences: 1 }).sample(request);
        expect(together[i].map(({ tokens }) => tokens)).toEqual(alone.map(({ tokens }) => tokens));

        const [{ tokens, logprobs }] = together[i];
        const scored = await fixture.trainer().forward([datumOf([...request.prompt, ...tokens])]);
        const gaps = scored.logprobs[0].slice(-tokens.length).map((logprob, at) => Math.abs(logprob - logprobs[at]));
        expect(Math.max(...gaps)).toBeLessThan(1e-4);
      }
    });
    await fc.assert(property, { seed: 3, numRuns: 7, examples: [[SHORT_REQUESTS]] });
  });

  test("merging the adapter in the middle of a reply changes nothing, and closing frees the merged weights", async () => {
    const sample = async (sampler) => [
      ...(await sampler.sample({ prompt: [1, 2, 3], count: 6, maxTokens: 8, temperature: 1, stop: [], seed: 1 })),
      ...(await sampler.sample({ prompt: [1, 2, 0, 4], count: 1, maxTokens: 4, temperature: 0, stop: [] })),
    ];
    const merging = fixture.sampler({}, 40);
    expectSameRollouts(await sample(merging), await sample(fixture.sampler()));
    expect(fixture.model.prepacked.merged).toBe(2);
    await merging.close();
    expect(fixture.model.prepacked.merged).toBe(0);
  });

  test("replies that outgrow the KV cache wait their turn, and end as they would have", async () => {
    const request = { prompt: [1, 2, 3], count: 3, maxTokens: 60, temperature: 1, stop: [], seed: 2 };
    const cramped = fixture.sampler();
    Object.assign(cramped, { maxCachedFloats: 3 * slotLength(fixture.model.architecture.shape, 40) });
    const order = [];
    const rollouts = await cramped.sample(request, undefined, (_token, rollout) => order.push(rollout));
    expectSameRollouts(rollouts, await fixture.sampler().sample(request));
    expect([order.slice(0, 3), order.slice(-3)]).toEqual([
      [0, 1, 2],
      [2, 2, 2],
    ]);
  });

  test("stops at the end of the context", async () => {
    const request = { prompt: Array(250).fill(1), count: 1, maxTokens: 100, temperature: 0, stop: [] };
    const [{ tokens, stopReason }] = await fixture.sampler().sample(request);
    expect([tokens.length, stopReason]).toEqual([7, "length"]);
  });
});

test("tokens are drawn in proportion to their probability at the temperature", async () => {
  const fixture = loadFixture("qwen2");
  const request = { prompt: [1, 2], count: 4000, maxTokens: 1, temperature: 0.5, stop: [], seed: 0 };
  const rollouts = await fixture.sampler().sample(request);
  const { logprobs } = await fixture
    .trainer()
    .forward(Array.from({ length: 48 }, (_, token) => datumOf([1, 2, token])));
  const odds = logprobs.map(([, logprob]) => Math.exp(logprob / request.temperature));
  const total = odds.reduce((a, b) => a + b);
  for (const [token, odd] of odds.entries()) {
    const share = rollouts.filter(({ tokens }) => tokens[0] === token).length / request.count;
    expect(Math.abs(share - odd / total)).toBeLessThan(0.025);
  }
});

test.each([
  [{}, [100, 500, 150, 250]],
  [{ topK: 2 }, [0, 667, 0, 333]],
  [{ topP: 0.8 }, [0, 556, 167, 277]],
  [{ topP: 0 }, [0, 1000, 0, 0]],
  [{ topK: 3, topP: 0.8 }, [0, 667, 0, 333]],
  [{ topK: 9 }, [100, 500, 150, 250]],
])("%o keeps the right tokens", (truncation, expected) => {
  const counts = [0, 0, 0, 0];
  for (let i = 0; i < 1000; i++)
    counts[drawToken(Float32Array.of(0.1, 0.5, 0.15, 0.25), truncation, (i + 0.5) / 1000)]++;
  expect(counts).toEqual(expected);
});

test.each([0, 1])("weights that have diverged fail at temperature %i instead of giving tokens", async (temperature) => {
  const sampler = loadFixture("qwen2").sampler();
  sampler.adapter.values.fill(1e30);
  const rollouts = sampler.sample({ prompt: [1, 2], count: 2, maxTokens: 3, temperature, stop: [] });
  await expect(rollouts).rejects.toMatchObject({ code: "diverged" });
});

test("the prefix cache computes only what it lacks, and forgets the oldest ends first", async () => {
  const computed = [];
  const cache = new PrefixCache({ rowLength: 1, capacity: 4, states: 0, passTokens: 100 }, async ({ tokens }) => {
    computed.push(tokens);
    return { rows: { data: Float32Array.from(tokens), dims: [tokens.length, 1] }, states: [] };
  });
  for (const prompt of ["123", "124", "125", "124", "123"]) await cache.read([[...prompt].map(Number)]);
  expect(computed).toEqual([[1, 2, 3], [4], [5], [3]]);
});

describe("the prefix cache of a model with recurrent states", () => {
  /** A model whose state is the text so far. `read` checks each prompt's state, and returns the text of each pass. */
  function recurrentCache(limits) {
    const passes = [];
    const prefill = async ({ tokens, parents, cached }, _past, { known, wanted }) => {
      const texts = [];
      for (const [i, token] of tokens.entries()) {
        const parent = parents[cached + i];
        texts.push((parent < 0 ? "" : (texts[parent - cached] ?? known.get(parent))) + token);
      }
      passes.push(tokens.join(""));
      return {
        rows: { data: Float32Array.from(tokens), dims: [tokens.length, 1] },
        states: wanted.map((i) => texts[i]),
      };
    };
    const cache = new PrefixCache({ rowLength: 1, capacity: 100, states: 4, passTokens: 100, ...limits }, prefill);
    return async (...prompts) => {
      const found = await cache.read(prompts.map((prompt) => [...prompt].map(Number)));
      expect(found.map(({ state }) => state ?? "")).toEqual(prompts);
      expect(found.map(({ rows }) => rows.join(""))).toEqual(prompts);
      return passes.splice(0);
    };
  }

  test("continues from the end of an earlier prompt, and from where two prompts parted", async () => {
    const read = recurrentCache({});
    expect(await read("11112", "11112")).toEqual(["11112"]);
    expect(await read("11112", "1111233")).toEqual(["33"]);
    expect(await read("11114")).toEqual(["11114"]);
    expect(await read("11115")).toEqual(["5"]);
  });

  test("keeps a system prompt's state when there is no room for those of the prompts' ends", async () => {
    const read = recurrentCache({ states: 2 });
    expect(await read("111122", "111133", "111144", "111155")).toEqual(["111122", "3344", "55"]);
    expect(await read("111166", "111122")).toEqual(["6622"]);
  });

  test("gives every prompt its own state, however little it may keep", async () => {
    const prompt = fc.array(fc.nat(1), { maxLength: 12 }).map((tokens) => tokens.join(""));
    const size = fc.integer({ min: 1, max: 20 });
    const limits = fc.record({ capacity: size, states: fc.integer({ min: 1, max: 4 }), passTokens: size });
    const property = fc.asyncProperty(limits, fc.array(fc.array(prompt)), async (limits, batches) => {
      const read = recurrentCache(limits);
      for (const batch of batches) await read(...batch);
    });
    await fc.assert(property, { seed: 5 });
  });
});
