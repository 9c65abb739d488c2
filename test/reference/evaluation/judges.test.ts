import { join } from "node:path";
import fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { CommandGraders } from "../../../src/adapters/processes/command-graders.ts";
import { loadConfig } from "../../../src/app/config/load-config.ts";
import {
  anyDifference,
  confusionMatrix,
  kappa,
  spearman,
  squaredDifference,
} from "../../../src/domain/statistics/agreement.ts";
import { pythonEnv } from "../support/python.ts";

it("measures agreement as scikit-learn and scipy do", async () => {
  const python = await pythonEnv("agreement", ["scikit-learn", "scipy"]);
  const mark = fc.integer({ min: 1, max: 7 });
  const varied = fc
    .array(fc.tuple(mark, mark), { minLength: 3, maxLength: 200, size: "medium" })
    .filter((pairs) => [0, 1].every((side) => new Set(pairs.map((pair) => pair[side])).size > 1));
  const cases = fc.sample(varied, { seed: 1, numRuns: 200 });
  const theirs = await python.run(join(import.meta.dirname, "agreement_twin.py"), cases);
  for (const [i, pairs] of cases.entries()) {
    const confusion = confusionMatrix(pairs);
    expect(confusion.counts).toEqual(theirs[i].counts);
    expect(kappa(confusion, anyDifference)).toBeCloseTo(theirs[i].kappa, 10);
    expect(kappa(confusion, squaredDifference)).toBeCloseTo(theirs[i].weighted, 10);
    expect(spearman(pairs)).toBeCloseTo(theirs[i].spearman, 10);
  }
});

it("grades with the sympy example", async () => {
  const python = await pythonEnv("sympy", ["sympy", "lark"]);
  const { commands } = loadConfig({
    file: join(import.meta.dirname, "../../../examples/sympy/tunesmith.yaml"),
    env: {},
  });
  commands.sympy.run[0] = python.executable;
  const grader = new CommandGraders(commands, process.env).open("sympy");
  onTestFinished(() => grader.close());
  const cases = [
    ["So \\boxed{(x+1)^2}.", "x^2 + 2x + 1", 1],
    ["\\boxed{x^2+1}", "x^2 + 2x + 1", 0],
    ["\\boxed{1}, no: \\boxed{\\frac{10}{12}}", "\\frac{5}{6}", 1],
    ["$\\sqrt{8}$", "2\\sqrt{2}", 1],
    ["\\boxed{3}", "-3", 0],
    ["\\boxed{x = 4}", "5", 0],
    ["I do not know!", "4", 0],
    ["\\boxed{4}", "\\frac{", null],
  ];
  const grades = await Promise.all(cases.map(([output, target]) => grader.grade({ output, targets: [target] })));
  expect(grades.map(({ score }) => score)).toEqual(cases.map(([, , score]) => score));
});
