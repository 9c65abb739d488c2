import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { dot, sliceOf, zeros } from "../../../../src/domain/analysis/nd-array.ts";
import { optionsOf, runOperation } from "../../../../src/domain/analysis/ops/ops.ts";
import { loadFixture } from "../../../adapters/engine/support.ts";

const opened = new Map();
afterAll(() => Promise.all([...opened.values()].map((inspector) => inspector.close())));

function inspectorOf(name, adapted = true) {
  const key = `${name} ${adapted}`;
  if (!opened.has(key)) {
    const inspector = loadFixture(name).inspector();
    if (!adapted) inspector.adapter.values.fill(0);
    opened.set(key, inspector);
  }
  return opened.get(key);
}

const text = (tokens) => ({ text: tokens.join(" "), tokens, pieces: tokens.map(String) });
const question = (tokens, correct = 5, incorrect = 9, corrupted = tokens.with(1, 40)) => ({
  ...text(tokens),
  where: "prompts[0]",
  correct: { token: correct },
  incorrect: { token: incorrect },
  corrupted: text(corrupted),
});
const CASES = [question([1, 2, 3, 4, 7]), question([8, 11, 13], 20, 21)];
const tokenizer = { decode: String, spellingOf: String, controlTokens: new Map() };

function run(spec, inspector, cases = CASES) {
  const context = { inspector, cases, tokenizer, seed: 0, progress: async () => {}, warn() {} };
  return runOperation(optionsOf(spec), context);
}

async function logitDiff(inspector, { tokens, correct, incorrect }, edits = []) {
  const logits = { positions: [-1], tokens: [correct.token, incorrect.token] };
  const [right, wrong] = (await inspector.run([{ tokens, edits, logits }]))[0].logits.data;
  return right - wrong;
}

const read = async (inspector, tokens, hook) => (await inspector.run([{ tokens, read: [hook] }]))[0].activations[hook];
const sum = (values) => values.reduce((a, b) => a + b);

describe("direct attribution", () => {
  const token = fc.integer({ min: 0, max: 47 });

  test.each([
    ["gpt2", false],
    ["gpt2", true],
    ["qwen3", false],
    ["qwen3", true],
    ["lfm2", true],
    ["granite", true],
    ["gemma3", true],
    ["gemma4", true],
  ])("sums to the logit difference in %s (adapter: %s)", async (name, adapted) => {
    const inspector = inspectorOf(name, adapted);
    const sums = fc.asyncProperty(fc.array(token, { minLength: 2, maxLength: 12 }), token, token, async (...drawn) => {
      const asked = question(...drawn);
      const { parts } = (await run("direct_attribution", inspector, [asked])).summary;
      expect(sum(Object.values(parts))).toBeCloseTo(await logitDiff(inspector, asked), 4);
      // Otherwise wrong shares for the heads could hide among the biases, which in Gemma 4 are its soft cap's.
      if (name !== "gpt2" && name !== "gemma4") expect(parts.biases).toBeCloseTo(0, 4);
    });
    await fc.assert(sums, { seed: 1, numRuns: 10 });
  });

  test("gives a head what its centred output has along the answers' direction", async () => {
    const inspector = inspectorOf("gpt2");
    const [{ tokens }] = CASES;
    const written = sliceOf(sliceOf(await read(inspector, tokens, "blocks.0.attn.hook_result"), -1), 1).data;
    const centred = written.map((value) => value - sum(written) / written.length);
    const scale = (await read(inspector, tokens, "ln_final.hook_scale")).data.at(-1);
    const { directions } = await inspector.logitDirections([5, 9]);
    const expected = (dot(centred, sliceOf(directions, 0).data) - dot(centred, sliceOf(directions, 1).data)) / scale;
    const { data } = await run("direct_attribution", inspector, CASES.slice(0, 1));
    expect(data.table[0][1]).toBeCloseTo(expected, 4);
  });
});

test("the logit lens ends at the model's own prediction", async () => {
  const inspector = inspectorOf("gpt2");
  const { summary } = await run("logit_lens", inspector);
  const [first, second] = await Promise.all(CASES.map((each) => logitDiff(inspector, each)));
  expect(summary.logit_diff.at(-1)).toBeCloseTo((first + second) / 2, 4);
  const [{ logits }] = await inspector.run([{ tokens: CASES[0].tokens, logits: { positions: [-1] } }]);
  expect(summary.likeliest.at(-1)).toBe(String(logits.data.indexOf(Math.max(...logits.data))));
});

test("attention gives full marks to a perfect induction head and a perfect previous-token head", async () => {
  const hook = "blocks.0.attn.hook_pattern";
  const ideal = ({ tokens }) => {
    const pattern = zeros(2, tokens.length, tokens.length);
    for (let query = 1; query < tokens.length; query++) {
      const earlier = tokens.indexOf(tokens[query], 1);
      sliceOf(sliceOf(pattern, 0), query).data[earlier < query ? earlier + 1 : 0] = 1;
      sliceOf(sliceOf(pattern, 1), query).data[query - 1] = 1;
    }
    return { activations: { [hook]: pattern } };
  };
  const structure = {
    layers: 1,
    heads: 2,
    vocabulary: 50_000,
    contextLength: 21,
    hooks: { "blocks.0.attn.hook_z": [] },
  };
  const { summary } = await run("attention", { structure, run: async (probes) => probes.map(ideal) });
  const marks = (best, other) => [
    { component: best, value: 1 },
    { component: other, value: 0 },
  ];
  expect(summary).toEqual({ induction: marks("L0H0", "L0H1"), previous_token: marks("L0H1", "L0H0") });
});

describe("ablation", () => {
  test("of every head agrees with zeroing one by hand", async () => {
    const inspector = inspectorOf("qwen3");
    const edits = [{ type: "zero", hook: "blocks.1.attn.hook_z", heads: [1] }];
    const fall = (await logitDiff(inspector, CASES[0])) - (await logitDiff(inspector, CASES[0], edits));
    expect((await run("ablation", inspector, CASES.slice(0, 1))).data.table[1][1]).toBeCloseTo(fall, 4);
  });

  test("by the mean puts in the average over the prompts", async () => {
    const inspector = inspectorOf("gpt2");
    const hook = "blocks.1.hook_mlp_out";
    const [a, b] = await Promise.all(CASES.map(async ({ tokens }) => sliceOf(await read(inspector, tokens, hook), -1)));
    const values = { ...a, data: a.data.map((value, i) => (value + b.data[i]) / 2) };
    const edits = ["zero", "add"].map((type) => ({ type, hook, positions: [-1], values }));
    const expected = sum(await Promise.all(CASES.map((each) => logitDiff(inspector, each, edits)))) / 2;
    for (const target of [["L1MLP"], { hook }]) {
      const { summary } = await run({ type: "ablation", target, method: "mean", positions: "last" }, inspector);
      expect(summary.ablated).toBeCloseTo(expected, 4);
    }
  });
});

describe("patching", () => {
  test("the first layer's stream restores everything at the changed token, counted from each prompt's end", async () => {
    const cases = [CASES[0], question([8, 11, 13, 2], 20, 21, [30, 11, 13, 2])];
    const { data } = await run({ type: "activation_patching", over: "resid_pre" }, inspectorOf("qwen3"), cases);
    expect(data.table[0]).toEqual([0, 1, 0, 0, 0].map((share) => expect.closeTo(share, 4)));
  });

  test("a head agrees with replacing it by hand", async () => {
    const inspector = inspectorOf("gpt2");
    const [[asked], hook] = [CASES, "blocks.0.attn.hook_z"];
    const edits = [{ type: "replace", hook, heads: [1], values: await read(inspector, asked.tokens, hook) }];
    const patched = await logitDiff(inspector, { ...asked, ...asked.corrupted }, edits);
    const { summary, data } = await run("activation_patching", inspector, [asked]);
    expect(data.table[0][1]).toBeCloseTo((patched - summary.corrupted) / (summary.clean - summary.corrupted), 4);
  });

  test("edits the same hooks in every call of a sweep", async () => {
    const inspector = inspectorOf("gpt2");
    const edited = [];
    const watched = {
      structure: inspector.structure,
      run(probes) {
        edited.push(new Set(probes.flatMap(({ edits = [] }) => edits.map(({ hook }) => hook))).size);
        return inspector.run(probes);
      },
    };
    await run("activation_patching", watched, [question(Array(256).fill(3))]);
    expect(edited).toEqual([0, 2, 2, 2]);
  });

  test.each(["heads", "mlp_out"])("by gradient is the limit of small patches, over %s", async (over) => {
    const inspector = inspectorOf("gpt2");
    const [asked] = CASES;
    const [hook, where, column] =
      over === "heads" ? ["blocks.0.attn.hook_z", { heads: [1] }, 1] : ["blocks.0.hook_mlp_out", { positions: [1] }, 1];
    const [to, from] = await Promise.all([asked, asked.corrupted].map(({ tokens }) => read(inspector, tokens, hook)));
    const moved = (step) => {
      const values = { ...to, data: to.data.map((value, i) => step * (value - from.data[i])) };
      return logitDiff(inspector, { ...asked, ...asked.corrupted }, [{ type: "add", hook, ...where, values }]);
    };
    const slope = ((await moved(0.01)) - (await moved(-0.01))) / 0.02;
    const { summary, data } = await run({ type: "attribution_patching", over }, inspector, [asked]);
    expect((data.table[0][column] * (summary.clean - summary.corrupted)) / slope).toBeCloseTo(1, 2);
  });
});
