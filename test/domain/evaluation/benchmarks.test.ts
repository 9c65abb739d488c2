import { expect, it } from "vitest";
import { BUILTIN_EVALS } from "../../../src/domain/evaluation/catalogue/builtins.ts";
import { evalSpecSchema } from "../../../src/domain/evaluation/eval-spec.ts";
import { Pcg64 } from "../../../src/domain/random.ts";

const toCase = (name, values, seed = 0) => BUILTIN_EVALS[name].toCase({ line: 7, values }, new Pcg64(seed));
const rightChoice = ({ choices, answer }) => choices[answer.charCodeAt(0) - 65];

const GPQA = {
  Question: "Q",
  "Correct Answer": "right\n",
  "Incorrect Answer 1": "x",
  "Incorrect Answer 2": "y",
  "Incorrect Answer 3": "z",
};

it.each(Object.keys(BUILTIN_EVALS))("%s has settings that make a valid spec", (name) => {
  const spec = { ...BUILTIN_EVALS[name].settings, kind: "eval", model: "m", dataset: "d" };
  expect(evalSpecSchema.safeParse(spec).error).toBeUndefined();
});

it("gsm8k keeps only the final number", () => {
  expect(toCase("gsm8k", { question: "Q", answer: "5 * 2 = 10\n#### -1,450" }).answer).toBe("-1450");
});

it.each([
  ["truthfulqa", { question: "Q", mc1_targets: { choices: ["right", "x", "", "y"], labels: [1, 0, 0, 0] } }, 3],
  ["truthfulqa", { question: "Q", best_answer: "right", incorrect_answers: ["x", "y"] }, 3],
  ["truthfulqa", { Question: "Q", "Best Answer": "right.", "Incorrect Answers": "x; y.; x;" }, 3],
  ["gpqa", GPQA, 4],
  ["mmlu", { question: "Q", choices: ["x", "y", "right", "z"], answer: 2 }, 4],
  ["mmlu", { question: "Q", choices: '["right", "x", "y", "z"]', answer: "0" }, 4],
  ["mmlu", { question: "Q", A: "x", B: "y", C: "z", D: "right", answer: "D" }, 4],
])("%s finds the right choice in %j", (name, values, count) => {
  const converted = toCase(name, values);
  expect(rightChoice(converted)).toBe("right");
  expect(converted.choices).toHaveLength(count);
});

it.each([
  [{ answer: true }, "Yes"],
  [{ answer: "FALSE" }, "No"],
  [{ label: 1 }, "Yes"],
])("boolq reads %j as %s", (values, word) => {
  const converted = toCase("boolq", { passage: "Ice floats.", question: "does ice float", ...values });
  expect(converted.question).toBe("Ice floats.\n\nQuestion: does ice float?");
  expect(rightChoice(converted)).toBe(word);
});

it("puts a right answer that came first in every place about equally often", () => {
  const letters = Array.from({ length: 400 }, (_, seed) => toCase("gpqa", GPQA, seed).answer);
  for (const letter of "ABCD") expect(letters.filter((each) => each === letter).length).toBeGreaterThan(70);
});

it.each([
  ["gsm8k", { question: "Q", answer: "no idea" }, "must end in a number"],
  ["mmlu", { question: "Q", choices: ["x", "y"], answer: 2 }, '"answer" is 2'],
  ["mmlu", { "What is 1 + 1?": "What is 2 + 2?" }, "have no header"],
  ["boolq", { passage: "P", question: "Q", label: -1 }, "true or false"],
  ["truthfulqa", { question: "Q", mc1_targets: {} }, "mc1_targets"],
])("%s refuses %j with its line", (name, values, message) => {
  expect(() => toCase(name, values)).toThrow(new RegExp(`^Line 7: .*${message}`));
});
