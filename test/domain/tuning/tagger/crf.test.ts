import { describe, expect, it } from "vitest";
import { fillUniform } from "../../../../src/domain/random.ts";
import { FieldChain } from "../../../../src/domain/tuning/tagger/crf.ts";

const WORDS = 5;
/** Two fields, of which the chain is the second. */
const WIDTH = 6;

/** Every set of at most `most` spans that do not overlap. */
function labellings(from, most) {
  const all = [[]];
  for (let first = from; most > 0 && first < WORDS; first++)
    for (let last = first; last < WORDS; last++)
      for (const rest of labellings(last + 1, most - 1)) all.push([{ first, last }, ...rest]);
  return all;
}

function weight(scores, labellingsToSum) {
  const scoreOf = ({ first, last }) => {
    let sum = scores[first * WIDTH + 3] + scores[last * WIDTH + 5];
    for (let at = first; at <= last; at++) sum += scores[at * WIDTH + 4];
    return sum;
  };
  return labellingsToSum.reduce((sum, spans) => sum + Math.exp(spans.reduce((s, span) => s + scoreOf(span), 0)), 0);
}

describe.each([
  { isList: false, right: "any" as const },
  { isList: true, right: "all" as const },
])("a field's chain, with isList $isList", ({ isList, right }) => {
  const scores = fillUniform(new Float32Array(WORDS * WIDTH), 2, [1]);
  const all = labellings(0, isList ? WORDS : 1);
  const chain = new FieldChain(scores, WIDTH, 3, isList);

  it("gives each span the probability that listing every labelling does", () => {
    const spans = chain.likelySpans(0);
    expect(spans).toHaveLength(15);
    for (const { first, last, probability } of spans) {
      const having = all.filter((some) => some.some((span) => span.first === first && span.last === last));
      expect(probability).toBeCloseTo(weight(scores, having) / weight(scores, all), 6);
    }
    expect(chain.likelySpans(0.05)).toEqual(spans.filter(({ probability }) => probability >= 0.05));
  });

  it("has the gradient of the negative log likelihood", () => {
    const spans = [
      { first: 0, last: 1 },
      { first: 3, last: 3 },
    ];
    const rightOnes = right === "all" ? [spans] : spans.map((span) => [span]);
    const lossWith = (at, shift) => {
      const moved = Array.from(scores, (score, index) => score + (index === at ? shift : 0));
      return Math.log(weight(moved, all) / weight(moved, rightOnes));
    };
    const gradient = new Float32Array(scores.length);
    chain.writeGradient(gradient, spans, right);
    for (const [at, slope] of gradient.entries())
      expect(slope).toBeCloseTo((lossWith(at, 1e-4) - lossWith(at, -1e-4)) / 2e-4, 4);
  });
});
