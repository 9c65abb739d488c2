import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { shiftOf } from "../../../../src/domain/analysis/diff/measure.ts";
import { moduleChanges } from "../../../../src/domain/analysis/diff/weights.ts";
import { favouredTokens } from "../../../../src/domain/analysis/logits.ts";
import { checkComparable } from "../../../../src/domain/analysis/ops/diff.ts";

const numbers = (length) =>
  fc
    .array(fc.integer({ min: -300, max: 300 }), { minLength: length, maxLength: length })
    .map((all) => Float32Array.from(all, (n) => n / 100));

describe("the shift of a prediction", () => {
  it("is the KL divergence of the second model from the first", () => {
    const logits = (probabilities, offset) => Float32Array.from(probabilities, (p) => Math.log(p) + offset);
    const { kl, before, after } = shiftOf(logits([0.7, 0.2, 0.1], 3), logits([0.1, 0.3, 0.6], -5), 1);
    expect(kl).toBeCloseTo(0.1 * Math.log(1 / 7) + 0.3 * Math.log(1.5) + 0.6 * Math.log(6), 5);
    expect(before).toEqual({ token: 0, probability: expect.closeTo(0.7, 5), actual: expect.closeTo(0.2, 5) });
    expect(after).toEqual({ token: 2, probability: expect.closeTo(0.6, 5), actual: expect.closeTo(0.3, 5) });
  });

  it("is exactly zero for equal logits", () => {
    fc.assert(
      fc.property(numbers(50), (logits) => shiftOf(logits, logits.slice(), 0).kl === 0),
      { seed: 1 },
    );
  });
});

describe("the change of a weight", () => {
  const [inputs, outputs, name] = [5, 3, "model.layers.7.mlp.up_proj"];
  const adapter = (rank, scale) =>
    fc.tuple(numbers(rank * inputs), numbers(outputs * rank)).map(([a, b]) => ({
      name,
      frozenNorm: 4,
      update: { a: { data: a, dims: [rank, inputs] }, b: { data: b, dims: [outputs, rank] }, scale },
    }));
  const full = ({ update: { a, b, scale } }) =>
    Array.from({ length: outputs * inputs }, (_, cell) => {
      const [row, column, rank] = [Math.floor(cell / inputs), cell % inputs, a.dims[0]];
      let sum = 0;
      for (let k = 0; k < rank; k++) sum += b.data[row * rank + k] * a.data[k * inputs + column];
      return scale * sum;
    });

  it("equals that of the full matrices, whatever the two ranks", () => {
    const agrees = fc.property(adapter(2, 2), adapter(4, 0.5), (first, second) => {
      const gap = full(first).map((value, cell) => value - full(second)[cell]);
      const relative = expect.closeTo(Math.hypot(...gap) / 4, 6);
      expect(moduleChanges([first], [second])).toEqual([{ module: name, layer: 7, part: "mlp.up_proj", relative }]);
      expect(moduleChanges([], [second])[0].relative).toBeCloseTo(Math.hypot(...full(second)) / 4, 6);
      expect(moduleChanges([second], [structuredClone(second)])[0].relative).toBe(0);
    });
    fc.assert(agrees, { seed: 1, numRuns: 30 });
  });
});

it("the lens ranks tokens without the output's bias, even if the difference lowers every logit", async () => {
  const [weights, bias] = [
    [-3, -1, -2, -9],
    [50, 0, 0, 0],
  ];
  const unembed = async ({ data: [x] }) => ({
    data: Float32Array.from(weights, (w, i) => w * x + bias[i]),
    dims: [1, 4],
  });
  const [tokens] = await favouredTokens(unembed, { data: Float32Array.of(1), dims: [1, 1] }, 3);
  expect(tokens).toEqual([1, 2, 0]);
});

describe("models that cannot be diffed", () => {
  const model = (name, structure = {}, spellings = "abc") => ({
    name,
    structure: { layers: 2, width: 8, vocabulary: 3, ...structure },
    tokenizer: { spellingOf: (id) => spellings[id] },
  });

  it.each([
    [model("b", { layers: 3 }), "a has 2 layers, and b has 3"],
    [model("b", { width: 16 }), "a has 8 channels in its residual stream, and b has 16"],
    [model("b", {}, "acb"), 'tokenizers differ (token 1 is "b" in a, and "c" in b)'],
  ])("are refused with the reason %#", (other, reason) => {
    expect(() => checkComparable(model("a"), other)).toThrow(reason);
  });
});
