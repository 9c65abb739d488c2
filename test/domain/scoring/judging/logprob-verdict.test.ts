import { expect, test } from "vitest";
import { rubricOptionsSchema } from "../../../../src/domain/scoring/judging/rubric-options.ts";
import { verdictFromLogprobs } from "../../../../src/domain/scoring/judging/verdict.ts";

const rubric = (options: object) =>
  rubricOptionsSchema.parse({ type: "rubric", model: "judge", format: "logprobs", ...options });
const yesOrNo = rubric({ prompt: "Is it good?", grades: { Yes: 1, No: 0 } });

test("grades are weighed against each other over all their tokens, however unlikely they are", async () => {
  const verdict = await verdictFromLogprobs(yesOrNo, "", async (_, mark) => [
    -2000,
    Math.log(mark === "Yes" ? 0.3 : 0.1),
  ]);
  expect(verdict).toMatchObject({ score: expect.closeTo(0.75), reason: "grade: Yes 75%, No 25%" });
});

test("each criterion is asked apart, and weighted", async () => {
  const criteria = [
    { name: "truth", description: "It is true.", weight: 3 },
    { name: "tone", description: "It is kind." },
  ];
  const verdict = await verdictFromLogprobs(rubric({ criteria }), "", async ([message], mark) => [
    mark === (String(message.content).includes("kind") ? "1" : "5") ? 0 : -Infinity,
  ]);
  expect(verdict).toMatchObject({ score: 4, marks: { truth: 5, tone: 1 } });
});

test("a judge without finite probabilities gives no score", async () => {
  expect((await verdictFromLogprobs(yesOrNo, "", async () => [Number.NaN])).score).toBeNull();
});

test.each([{ scale: [0, 100] }, { scale: [0, 0.5] }, { judgments: 2 }])("%j is refused", (options) => {
  expect(() => rubric({ prompt: "Is it good?", ...options })).toThrow("probabilities");
});
