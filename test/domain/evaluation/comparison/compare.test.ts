import { hash } from "node:crypto";
import { Readable } from "node:stream";
import { describe, expect, it } from "vitest";
import { changedRows } from "../../../../src/domain/evaluation/comparison/changed-rows.ts";
import { compare } from "../../../../src/domain/evaluation/comparison/compare.ts";
import { gate } from "../../../../src/domain/evaluation/comparison/gate.ts";
import { scoreRows } from "../../../../src/domain/evaluation/comparison/rows.ts";
import { evalSpecSchema } from "../../../../src/domain/evaluation/eval-spec.ts";
import { withoutUnreliableMeans } from "../../../../src/domain/evaluation/missing-scores.ts";
import { Pcg64 } from "../../../../src/domain/random.ts";

/** Each row is its question, then the score of each repeat. */
async function side(id, rows, { status = "succeeded", models = {}, prefix = "", keyed = true, training, ...own } = {}) {
  const spec = evalSpecSchema.parse({ kind: "eval", model: id, dataset: "d@1", ...own });
  const samples = rows.flatMap(([question, ...values], row_id) =>
    values.map((value) => ({
      row_id,
      key: keyed ? question : undefined,
      input: [{ role: "user", content: prefix + question }],
      target: "t",
      scores: { exact: { value } },
    })),
  );
  const stored = Readable.from(samples.map((sample, index) => ({ ...sample, index })));
  return { id, status, spec, models, training, rows: await scoreRows(stored, spec, digest) };
}

const digest = (text) => hash("md5", text, "buffer").readUIntBE(0, 6);

const rowsOf = (text) => text.split(" ").map(([question, ...values]) => [question, ...values.map(Number)]);
const scored = (...runs) => runs.flatMap(([count, value]) => Array(count).fill(value)).map((v, i) => [`q${i}`, v]);

describe("pairing", () => {
  it.each([
    ["another prompt", { prefix: "Think. " }],
    ["a run from before samples had keys", { keyed: false }],
  ])("follows content through reordered, overlapping and duplicate rows, and %s", async (_, options) => {
    const found = await compare(
      await side("a", rowsOf("a1 b0 b1 b1 c0 x1")),
      await side("b", rowsOf("y0 c1 b0 a1 b1"), { dataset: "d@2", ...options }),
    );
    expect(found.scores.exact).toMatchObject({ n: 4, improved: 1, regressed: 0, baseline_mean: 0.5 });
    expect(found.warnings.join()).toMatch(/datasets differ.*share only 4/);
  });

  it("reduces repeats first, and shows a repeat that speaks for the row", async () => {
    const options = { repeats: 3, reducer: "majority" };
    const sides = [await side("a", rowsOf("a011 b110"), options), await side("b", rowsOf("a111 b100"), options)];
    expect((await compare(...sides)).scores.exact).toMatchObject({ n: 2, improved: 0, regressed: 1 });
    expect((await changedRows(...sides, {}, { start: 0, end: 10 })).rows).toMatchObject([
      { baseline: { sample: 3 }, candidate: { sample: 4, value: 0 } },
    ]);
  });

  it.each([
    ["a100", "a110", { baseline: { sample: 1 }, candidate: { sample: 0 } }],
    ["a011", "a010", { baseline: { sample: 1 }, candidate: { sample: 0 } }],
    ["a000", "a001", { baseline: { sample: 0 }, candidate: { sample: 2 } }],
    ["a110", "a111", { baseline: { sample: 2 }, candidate: { sample: 0 } }],
  ])("shows replies that differ when %s becomes %s", async (before, after, shown) => {
    const sides = [await side("a", rowsOf(before), { repeats: 3 }), await side("b", rowsOf(after), { repeats: 3 })];
    expect((await changedRows(...sides, {}, { start: 0, end: 10 })).rows).toMatchObject([shown]);
  });

  it("pages through changed rows from the worst drop, and keeps equal changes in the order of their rows", async () => {
    const sides = [
      await side("a", rowsOf("a5 b5 c5 d5 e5 f5 g5 h5")),
      await side("b", rowsOf("a6 b4 c5 d4 e0 f9 g4 h6")),
    ];
    const order = [4, 1, 3, 6, 0, 7, 5];
    for (let start = 0; start <= order.length; start++) {
      const { total, rows } = await changedRows(...sides, {}, { start, end: start + 3 });
      expect([total, rows.map(({ baseline }) => baseline.sample)]).toEqual([7, order.slice(start, start + 3)]);
    }
  });

  it("counts rows without a score, and leaves them out", async () => {
    const found = await compare(
      await side("a", scored([2, null], [4, 1])),
      await side("b", scored([1, 1], [3, null], [2, 0])),
    );
    expect(found.scores.exact).toMatchObject({
      n: 2,
      delta: null,
      incomplete: ["a", "b"],
      left_out: { baseline: 1, candidate: 2, both: 1 },
    });
    expect(found.warnings.join()).toContain("leaves out 4 of 6");
  });
});

describe("differences", () => {
  const rows = scored([40, 1]);

  it("are listed by key, and the short form of a scorer is not one", async () => {
    const found = await compare(
      await side("a", rows, { training: { epochs: 1, seed: 0 } }),
      await side("b", rows, {
        training: { epochs: 3, seed: 0 },
        scorers: [{ type: "exact" }],
        generation: { top_k: 5 },
      }),
    );
    expect(found.spec_differences.map(({ key }) => key).sort()).toEqual(["generation.top_k", "model"]);
    expect(found.training_differences).toEqual([{ key: "epochs", baseline: 1, candidate: 3 }]);
    expect(found.warnings).toEqual([expect.stringContaining("generation.top_k")]);
  });

  it("include the system prompt, which is no reason for a warning", async () => {
    const found = await compare(
      await side("a", rows),
      await side("b", rows, { model: "a", system_prompt: "Be brief." }),
    );
    expect(found.spec_differences).toEqual([{ key: "system_prompt", baseline: null, candidate: "Be brief." }]);
    expect(found.warnings).toEqual([]);
  });

  it("include a judge's name that came to mean another model", async () => {
    const scorers = [
      { type: "rubric", name: "exact", model: "judge", criteria: [{ name: "kind", description: "Is kind" }] },
    ];
    const judgedBy = (id, model) => side(id, rows, { scorers, models: { judge: { provider: "p", model } } });
    expect((await compare(await judgedBy("a", "old"), await judgedBy("b", "old"))).warnings).toEqual([]);
    expect((await compare(await judgedBy("a", "old"), await judgedBy("b", "new"))).warnings.join()).toContain(
      "another judge",
    );
  });
});

it.each([
  ["no change", "passed", scored([40, 1])],
  ["a drop that may be chance", "passed", scored([3, 0], [37, 1])],
  ["that drop at alpha 1", "regressed", scored([3, 0], [37, 1]), {}, { alpha: 1 }],
  ["a clear drop", "regressed", scored([8, 0], [32, 1])],
  ["a tolerated drop", "passed", scored([8, 0], [32, 1]), {}, { tolerance: 0.2 }],
  ["too few rows to show a drop", "inconclusive", scored([5, 0])],
  ["no shared rows", "inconclusive", rowsOf("z1"), { dataset: "other@1" }],
  ["a candidate that often fails", "inconclusive", scored([10, null], [30, 1])],
  ["a cancelled run", "inconclusive", scored([40, 1]), { status: "cancelled" }],
  ["a dropped scorer", "inconclusive", scored([40, 1]), { scorers: ["contains"] }],
  ["a changed scorer", "inconclusive", scored([40, 1]), { scorers: [{ type: "exact", case_sensitive: true }] }],
  ["a misspelt scorer", "inconclusive", scored([40, 1]), {}, { scorers: ["constructor"] }],
])("the gate finds %s %s", async (_, verdict, rows, options = {}, rules = {}) => {
  const found = await compare(await side("a", scored([40, 1])), await side("b", rows, options));
  expect(gate(found, { alpha: 0.05, tolerance: 0, ...rules }).verdict).toBe(verdict);
});

const RULES = { alpha: 0.05, tolerance: 0 };

it.each([
  ["a baseline that lost 180 of 200 rows", scored([180, null], [20, 1]), scored([200, 1])],
  ["a candidate with limit: 6", scored([200, 1]), scored([6, 1])],
  ["a baseline with limit: 6", scored([6, 1]), scored([200, 1])],
  [
    "runs that each lost 4% of the rows, but not the same ones",
    scored([8, null], [192, 1]),
    scored([192, 1], [8, null]),
  ],
])("the gate is inconclusive on %s", async (_, baseline, candidate) => {
  expect(gate(await compare(await side("a", baseline), await side("b", candidate)), RULES).verdict).toBe(
    "inconclusive",
  );
});

it("the gate never passes a candidate that is 20 points worse on 200 rows, whichever samples are missing", async () => {
  const verdicts = new Set();
  for (let seed = 0; seed < 600; seed++) {
    const random = new Pcg64(seed);
    const below = (limit) => Math.floor(random.random() * limit);
    // At 80, every row changes one way or the other, which hides a drop best.
    const gained = seed % 3 === 0 ? 80 : below(81);
    const repeats = seed % 10 === 0 ? 2 : 1;
    const truth = Array.from({ length: 200 }, (_, i) =>
      i < gained + 40 ? [1, 0] : i < 2 * gained + 40 ? [0, 1] : [i % 2, i % 2],
    );
    const runs = [0, 1].map((run) => truth.map((pair, i) => [`q${i}`, ...Array(repeats).fill(pair[run])]));
    // Mostly the rows that show the drop, and mostly about as many as the gate allows.
    const hidden = below(2) ? below(14) * repeats : below(200);
    const absent = [new Set(), new Set()];
    for (let n = 0; n < hidden; n++) {
      const [run, row] = [below(2), seed % 4 ? n % (gained + 40) : below(200)];
      if (below(4) === 0) absent[run].add(row);
      else runs[run][row][1 + below(repeats)] = null;
    }
    const [baseline, candidate] = await Promise.all(
      runs.map((rows, run) =>
        side(
          `v${run}`,
          rows.map((row, i) => (absent[run].has(i) ? [row[0]] : row)),
          { repeats },
        ),
      ),
    );
    const { verdict } = gate(await compare(baseline, candidate), RULES);
    expect(verdict, `seed ${seed}`).not.toBe("passed");
    verdicts.add(verdict);
  }
  expect([...verdicts].sort()).toEqual(["inconclusive", "regressed"]);
});

it("a stored result that lost too many samples has no mean to rank", () => {
  const scores = { exact: { mean: 1, ci95: [0.5, 1], n: 4 } };
  const stored = (failed) => ({ scores, counts: { scored: 60 - failed, unscored: 0, failed } });
  expect(withoutUnreliableMeans(stored(56)).scores.exact).toEqual({ mean: null, ci95: null, n: 4 });
  expect(withoutUnreliableMeans(stored(3)).scores).toEqual(scores);
});
