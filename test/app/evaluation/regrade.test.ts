import { expect, it } from "vitest";
import { savedReplies } from "../../../src/app/evaluation/regrade.ts";
import { unanswered } from "../../../src/app/evaluation/run-sample.ts";
import { initialState } from "../../../src/domain/evaluation/eval-case.ts";
import { evalSpecSchema } from "../../../src/domain/evaluation/eval-spec.ts";
import { times } from "../../support/calls.ts";
import { SHARDED_EVAL } from "../../support/sharded-runs.ts";

it("a regrade finds each saved reply, though a part that is taken again goes back to an earlier page", async () => {
  const spec = evalSpecSchema.parse(SHARDED_EVAL);
  const question = (index: number) => ({
    index,
    repeat: 0,
    row: { id: 0, line: 1, values: { topic: "t", target: "t" } },
  });
  const blank = unanswered(question(0), initialState(question(0).row, spec));
  const stored = times(2500, (index) => ({ ...blank, index, output: `r${index}` })).filter(({ index }) => index !== 7);
  const samples = async (_run, { limit, cursor = -1 }) => ({
    data: stored.filter(({ index }) => index > Number(cursor)).slice(0, limit),
  });
  const take = savedReplies("v001", spec, { samples });
  const taken = await Promise.all([999, 1000, 2499, 0, 7, 1999, 2500].map((index) => take(question(index))));
  expect(taken.map(({ output }) => output)).toEqual(["r999", "r1000", "r2499", "r0", null, "r1999", null]);
});

it("a regrade does not take a sample that was saved without its tool calls for a reply that made none", async () => {
  const spec = evalSpecSchema.parse({ kind: "eval", model: "m", dataset: "d", scorers: ["tool_calls"] });
  const values = { messages: [{ role: "user", content: "Hi" }], tools: [{ name: "f" }] };
  const question = { index: 0, repeat: 0, row: { id: 0, line: 1, values } };
  const old = { ...unanswered(question, initialState(question.row, spec)), output: "" };
  const regraded = (sample) => savedReplies("v001", spec, { samples: async () => ({ data: [sample] }) })(question);
  expect(await regraded(old)).toMatchObject({ output: null, error: expect.stringContaining("Run the eval again") });
  expect(await regraded({ ...old, tool_calls: [] })).toMatchObject({ output: "", error: null });
});
