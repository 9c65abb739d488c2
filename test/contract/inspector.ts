import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { dot, sliceOf, zeros } from "../../src/domain/analysis/nd-array.ts";

const TEXT = [5, 9, 2, 31, 9, 17];
const OTHER = [8, 1, 40, 3, 22, 6];
const SHORT = [12, 7, 30];
const FINAL = "ln_final.hook_normalized";
const LAST = { positions: [-1] };

/** The same numbers, between -size and size, for the same arguments. */
export function noise(dims, seed, size = 1) {
  const { data } = zeros(...dims);
  return { data: data.map((_, i) => size * ((Math.sin(i * 12.9898 + seed * 78.233) * 43_758.5453) % 1)), dims };
}

/** The largest difference, as a share of the largest expected number where that is above one. */
export function gap(actual, expected) {
  if (actual.length !== expected.length) return Number.POSITIVE_INFINITY;
  let [worst, largest] = [0, 1];
  for (let i = 0; i < expected.length; i++) {
    if (actual[i] !== expected[i]) worst = Math.max(worst, Math.abs(actual[i] - expected[i]));
    if (Number.isFinite(expected[i])) largest = Math.max(largest, Math.abs(expected[i]));
  }
  return worst / largest;
}

function expectSame(actual, expected, label = "") {
  expect(actual.dims, label).toEqual(expected.dims);
  expect(gap(actual.data, expected.data), label).toBeLessThan(1e-4);
}

const mapped = ({ data, dims }, f) => ({ data: data.map(f), dims });

/**
 * The model needs 41 tokens and two heads. `open` should give it an adapter, and room for few tokens at once.
 * `plainStream` is false for a model whose blocks scale the residual stream, or read more than the stream.
 */
export function inspectorContract(name, open, { plainStream = true } = {}) {
  describe(`${name} as an Inspector`, () => {
    let [inspector, hooks, block, clean] = [];
    const dimsOf = (hook, tokens = TEXT) => inspector.structure.hooks[hook].map(({ size }) => size ?? tokens.length);
    const seedsFor = (tokens, seed = 1) => ({ [FINAL]: noise(dimsOf(FINAL, tokens), seed) });
    const one = async (probe) => (await inspector.run([{ tokens: TEXT, ...probe }]))[0];

    beforeAll(async () => {
      inspector = await open();
      hooks = Object.keys(inspector.structure.hooks);
      block = hooks.find((hook) => hook.endsWith("hook_pattern")).replace(".attn.hook_pattern", "");
      clean = await one({ read: hooks, logits: LAST });
    });
    afterAll(() => inspector.close());

    /** Compares each hook's gradient with the change that a small addition there makes, with `held` put back. */
    async function expectSlopes(of, held) {
      const seeds = { ...seedsFor(TEXT), "blocks.0.hook_resid_mid": noise(dimsOf(FINAL), 2) };
      const { gradients } = await one({ backward: { seeds, of, frozen: held } });
      const holds = held.map((hook) => ({ hook, type: "replace", values: clean.activations[hook] }));
      const steps = of.map((hook, i) => {
        const seen = clean.activations[hook].data.filter(Number.isFinite);
        return noise(dimsOf(hook), i, 0.003 * Math.sqrt(dot(seen, seen) / seen.length));
      });
      const traces = await inspector.run(
        of.flatMap((hook, i) =>
          [1, -1].map((sign) => ({
            tokens: TEXT,
            read: Object.keys(seeds),
            edits: [...holds, { hook, type: "add", values: mapped(steps[i], (x) => sign * x) }],
          })),
        ),
      );
      const objective = ({ activations }) =>
        Object.entries(seeds).reduce((sum, [hook, seed]) => sum + dot(seed.data, activations[hook].data), 0);
      for (const [i, hook] of of.entries()) {
        const measured = (objective(traces[2 * i]) - objective(traces[2 * i + 1])) / 2;
        const terms = gradients[hook].data.map((slope, cell) => slope * steps[i].data[cell]);
        const error = Math.abs(dot(gradients[hook].data, steps[i].data) - measured);
        expect(error, hook).toBeLessThan(0.01 * Math.sqrt(dot(terms, terms)) + 1e-5);
      }
    }

    test("each hook has the shape that the structure gives, and looking changes nothing", async () => {
      for (const hook of hooks) expect(clean.activations[hook].dims, hook).toEqual(dimsOf(hook));
      expectSame((await one({ logits: LAST })).logits, clean.logits);
      expect([...sliceOf(sliceOf(clean.activations[`${block}.attn.hook_attn_scores`], 1), 0).data.slice(1)]).toEqual(
        Array(5).fill(-Infinity),
      );
    });

    test("gradients at every hook agree with finite differences", () => expectSlopes(hooks, []));

    test("a frozen hook acts as a constant, and still has its own gradient", () =>
      expectSlopes(
        hooks,
        hooks.filter((hook) => /hook_(pattern|scale|mlp_out)$/.test(hook)),
      ));

    test("a probe's trace does not depend on what shares its call", async () => {
      const probes = [SHORT, TEXT, SHORT, OTHER, TEXT].map((tokens, i) => ({
        tokens,
        read: hooks,
        logits: { positions: [0, -1], tokens: i % 2 ? [3, 4] : undefined },
        backward: { seeds: seedsFor(tokens, i), of: hooks },
      }));
      const together = await inspector.run(probes);
      for (const [i, probe] of probes.entries()) {
        const alone = await one(probe);
        expectSame(together[i].logits, alone.logits);
        for (const hook of hooks) {
          expectSame(together[i].activations[hook], alone.activations[hook], hook);
          expectSame(together[i].gradients[hook], alone.gradients[hook], hook);
        }
      }
    });

    test("edits apply in order, to the chosen positions and heads of their own probe", async () => {
      const [hook, pattern] = [`${block}.attn.hook_z`, `${block}.attn.hook_pattern`];
      const [, heads, width] = dimsOf(hook);
      const [whole, row, before] = [noise(dimsOf(hook), 1), noise([heads, width], 2), clean.activations[hook]];
      const firstChannel = mapped(zeros(width), (_, i) => (i === 0 ? 3 : 0));
      const where = { hook, positions: [1, -1], heads: [1] };
      const [zero, replace] = [
        { ...where, type: "zero" },
        { ...where, type: "replace", values: whole },
      ];
      const [add, project] = [
        { ...where, type: "add", values: row },
        { ...where, type: "project_out", direction: firstChannel },
      ];
      const added = (i) => row.data[i % row.data.length];
      const cases = [
        [[], (x) => x],
        [[add, zero], () => 0],
        [[replace, add], (_, i) => whole.data[i] + added(i)],
        [[{ ...add, values: whole }], (x, i) => x + whole.data[i]],
        [[add, project], (x, i) => (i % width ? x + added(i) : 0)],
        [[project, add], (x, i) => (i % width ? x : 0) + added(i)],
      ];
      const [short, ...traces] = await inspector.run([
        { tokens: SHORT, read: [pattern], edits: [{ hook: pattern, type: "zero", heads: [1], positions: [-1] }] },
        ...cases.map(([edits]) => ({ tokens: TEXT, read: [hook], edits })),
      ]);
      const chosen = (i) => [1, 5].some((position) => Math.floor(i / width) === position * heads + 1);
      for (const [n, [, change]] of cases.entries()) {
        expectSame(
          traces[n].activations[hook],
          mapped(before, (x, i) => (chosen(i) ? change(x, i) : x)),
          `case ${n}`,
        );
      }
      const rowSums = [0, 1, 2].map((query) =>
        sliceOf(sliceOf(short.activations[pattern], 1), query).data.reduce((a, b) => a + b),
      );
      expect(gap(rowSums, [1, 1, 0])).toBeLessThan(1e-5);
    });

    test.runIf(plainStream)("gradients pass through an edit as its values do", async () => {
      const [below, hook] = [`${block}.hook_mlp_out`, `${block}.hook_resid_post`];
      const direction = mapped(zeros(inspector.structure.width), (_, i) => Number(i === 0));
      const edits = [
        { hook, type: "zero", positions: [0] },
        { hook, type: "project_out", direction },
      ];
      const { gradients } = await one({ edits, backward: { seeds: seedsFor(TEXT), of: [below, hook] } });
      const [width] = direction.dims;
      expectSame(
        gradients[below],
        mapped(gradients[hook], (x, i) => (i < width || i % width === 0 ? 0 : x)),
      );
    });

    test("patching the stream gives the other text's logits, and a head's result stands for its z", async () => {
      const hook = "blocks.1.hook_resid_pre";
      const [patched, ...ablated] = await inspector.run([
        { tokens: OTHER, logits: LAST, edits: [{ hook, type: "replace", values: clean.activations[hook] }] },
        ...["z", "result"].map((part) => ({
          tokens: TEXT,
          logits: LAST,
          edits: [{ hook: `${block}.attn.hook_${part}`, type: "zero", heads: [1] }],
        })),
      ]);
      if (plainStream) expectSame(patched.logits, clean.logits);
      expectSame(ablated[0].logits, ablated[1].logits);
      expect(gap(ablated[0].logits.data, clean.logits.data)).toBeGreaterThan(1e-3);
    });

    test("a score of minus infinity hides a key, and no edit shows the future", async () => {
      const [hook, pattern] = [`${block}.attn.hook_attn_scores`, `${block}.attn.hook_pattern`];
      const values = mapped(zeros(...dimsOf(hook, SHORT)), (_, i) => (i % 3 === 0 ? -Infinity : 0));
      const [, { activations }] = await inspector.run([
        { tokens: TEXT },
        { tokens: SHORT, read: [pattern], edits: [{ hook, type: "replace", values }] },
      ]);
      expect([...sliceOf(activations[pattern], 0).data]).toEqual([1, 0, 0, 0, 1, 0, 0, 0.5, 0.5]);
    });

    test("chosen logits, unembedding and logit directions agree with the whole output", async () => {
      const { layers, width, logitCap } = inspector.structure;
      const capped = (x) => (logitCap ? logitCap * Math.tanh(x / logitCap) : x);
      const uncapped = (x) => (logitCap ? logitCap * Math.atanh(x / logitCap) : x);
      const tokens = [40, 0, 7];
      const expected = tokens.map((token) => clean.logits.data[token]);
      const stream = sliceOf(clean.activations[`blocks.${layers - 1}.hook_resid_post`], -1);
      expectSame(await inspector.unembed({ ...stream, dims: [1, width] }), clean.logits);
      expect(gap((await one({ logits: { ...LAST, tokens } })).logits.data, expected)).toBeLessThan(1e-4);
      const { directions, biases } = await inspector.logitDirections(tokens);
      const normalized = sliceOf(clean.activations[FINAL], -1).data;
      const rebuilt = tokens.map((_, i) => dot(sliceOf(directions, i).data, normalized) + biases.data[i]);
      expect(gap(rebuilt.map(capped), expected)).toBeLessThan(1e-4);

      const raw = (factor) => inspector.unembed(noise([2, width], 1, factor), { normalize: false });
      expectSame(
        await raw(2),
        mapped(await raw(1), (x) => capped(2 * uncapped(x))),
      );
    });

    test("a bad probe is refused with what is wrong", async () => {
      const z = `${block}.attn.hook_z`;
      const edit = (hook, fields) => ({ edits: [{ hook, type: "zero", ...fields }] });
      for (const [probe, message] of [
        [{ tokens: [] }, /is empty/],
        [{ read: ["constructor"] }, /no hook "constructor".*blocks\.N\.hook_resid_pre/],
        [{ read: ["blocks.99.hook_mlp_out"] }, /is in blocks 0, 1/],
        [edit(z, { heads: [99] }), /head 99/],
        [edit("hook_embed", { heads: [0] }), /has none/],
        [edit(z, { positions: [6] }), /position 6.*0 to 5/],
        [edit(z, { type: "replace", values: zeros(2, 2) }), /shape \[2, 2\], and needs \[6, /],
        [edit(`${block}.attn.hook_pattern`, { type: "project_out", direction: zeros(6) }), /no channels/],
        [{ logits: { positions: [-7] } }, /position -7/],
        [{ logits: { ...LAST, tokens: [1e6] } }, /token 1000000/],
        [{ backward: { seeds: seedsFor(SHORT), of: [z] } }, /seed at ln_final/],
      ]) {
        await expect(one(probe)).rejects.toMatchObject({
          code: "invalid_request",
          message: expect.stringMatching(message),
        });
      }
      await expect(inspector.unembed(zeros(2, 3))).rejects.toMatchObject({ code: "invalid_request" });
    });

    test("rejects with the signal's reason, and works afterwards", async () => {
      const [controller, reason] = [new AbortController(), new Error("Enough.")];
      const call = inspector.run([{ tokens: TEXT, logits: LAST }], controller.signal);
      controller.abort(reason);
      await expect(call).rejects.toBe(reason);
      expectSame((await one({ logits: LAST })).logits, clean.logits);
    });
  });
}
