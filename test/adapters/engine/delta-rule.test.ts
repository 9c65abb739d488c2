import fc from "fast-check";
import { expect, test } from "vitest";
import { backpropagate } from "../../../src/adapters/engine/graph/autodiff.ts";
import { OnnxRuntime } from "../../../src/adapters/engine/graph/runtime.ts";
import { floats, input } from "../../../src/adapters/engine/graph/tensor.ts";
import { ChunkedDeltaRule } from "../../../src/adapters/engine/layers/chunked-delta-rule.ts";
import { chunkForest, stateSlots } from "../../../src/adapters/engine/layers/forest-chunks.ts";
import { relativeError } from "./support.ts";

/** Mostly chains, with branches from anywhere and new roots. */
const forests = fc
  .array(fc.oneof({ arbitrary: fc.constant(0), weight: 6 }, fc.nat(300)), { minLength: 1, maxLength: 300, size: "max" })
  .map((jumps) => jumps.map((jump, row) => Math.max(-1, row - 1 - jump)));

test("every token is in one chunk, which finds its entry's state in the table", () => {
  const property = fc.property(forests, fc.integer({ min: 1, max: 20 }), fc.nat(5), (parents, maxRows, cached) => {
    const fresh = [...parents.keys()].slice(cached);
    const wanted = fresh.filter((row) => row % 37 === 5);
    const chunks = chunkForest({ parents, cached }, maxRows, wanted);
    const { reads, writes } = stateSlots(chunks);
    expect(chunks.flatMap(({ rows }) => rows).sort((a, b) => a - b)).toEqual(fresh);
    expect(chunks.map(({ exit }) => exit)).toEqual(expect.arrayContaining(wanted));
    const table = [-1];
    const sound = chunks.map(({ entry, rows, exit }, i) => {
      const found = table[reads[i]] === (entry < cached ? -1 : entry);
      table[writes[i]] = exit;
      const connected = rows.every((row, at) => [entry, ...rows.slice(0, at)].includes(parents[row]));
      return found && connected && rows.length <= maxRows;
    });
    expect(sound).not.toContain(false);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  ["a chain", (row) => row - 1, 16, 2],
  ["a branch at every token", (row) => (row % 2 ? row - 1 : Math.max(-1, row - 2)), 17, 2],
  ["a binary tree", (row) => Math.ceil(row / 2) - 1, 32, 6],
])("%s of 1,024 tokens needs few states", (_name, parentOf, maxChunks, maxSlots) => {
  const chunks = chunkForest({ parents: Array.from({ length: 1024 }, (_, row) => parentOf(row)), cached: 0 }, 64);
  expect(chunks.length).toBeLessThanOrEqual(maxChunks);
  expect(stateSlots(chunks).count).toBeLessThanOrEqual(maxSlots);
});

const SHAPE = { keyHeads: 2, heads: 4, keyWidth: 3, valueWidth: 2 };

/** The rule as it is defined, one token at a time and in float64. */
function tokenByToken(parents, [q, k, v, g, beta]) {
  const z = [];
  const states = [];
  parents.forEach((parent, row) => {
    states[row] = Array.from({ length: 8 }, (_, column) => {
      const head = row * 4 + (column >> 1);
      const [query, key] = [q, k].map((x) => x.slice(3 * (head >> 1), 3 * (head >> 1) + 3));
      const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
      const decayed = (states[parent]?.[column] ?? [0, 0, 0]).map((x) => x * Math.exp(g[head]));
      const u = beta[head] * (v[row * 8 + column] - dot(decayed, key));
      const state = decayed.map((x, i) => x + key[i] * u);
      z.push(dot(state, query));
      return state;
    });
  });
  return z;
}

const noise = (length, seed) => Array.from({ length }, (_, i) => Math.fround(Math.sin(seed + i * i * 0.37)));

test.each([
  ["slow decays", (x) => x * 0.57, (x) => -0.02 * x * x],
  ["equal keys that never decay", () => 0.577, () => 0],
  ["decays from none to total", (x) => x * 0.57, (x) => (x > 0.9 ? -3000 : -0.01)],
])("chunks give the values and gradients of the recurrence, with %s", async (_name, keyOf, decayOf) => {
  const rule = new ChunkedDeltaRule(SHAPE);
  const [inputs, seed] = [[input(), input(), input(), input(), input()] as const, input()];
  const output = rule.apply(inputs);
  const runtime = new OnnxRuntime({ device: "cpu", threads: 1 });
  const program = await runtime.compile([output, ...backpropagate(output, seed, inputs)]);

  const property = fc.asyncProperty(forests, async (parents) => {
    const [q, k, v, g, beta, dz] = [6, 6, 8, 4, 4, 8].map((width, i) => noise(parents.length * width, i + 1));
    const values = [q, k.map(keyOf), v, g.map(decayOf), beta.map((x) => 0.8 + 0.2 * x)];
    const [z, ...gradients] = await program.run([
      ...rule.feed({ parents, cached: 0 }),
      ...[...values, dz].map((x, i) => [inputs[i] ?? seed, floats(x, [parents.length, x.length / parents.length])]),
    ]);
    expect(relativeError(z.data, tokenByToken(parents, values))).toBeLessThan(1e-5);

    for (const [i, { data }] of gradients.entries()) {
      const direction = noise(data.length, 9);
      const moved = (step) =>
        values.with(
          i,
          values[i].map((x, at) => x + step * direction[at]),
        );
      const loss = (step) => tokenByToken(parents, moved(step)).reduce((sum, x, at) => sum + x * dz[at], 0);
      const slope = direction.reduce((sum, x, at) => sum + x * data[at], 0);
      expect(Math.abs(slope - (loss(1e-6) - loss(-1e-6)) / 2e-6)).toBeLessThan(1e-4 * Math.hypot(...data) + 1e-7);
    }
  });
  await fc.assert(property, { seed: 4, numRuns: 5, examples: [[Array.from({ length: 150 }, (_, row) => row - 1)]] });
});
