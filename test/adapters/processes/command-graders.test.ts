import { describe, expect, onTestFinished, test } from "vitest";
import { CommandGraders } from "../../../src/adapters/processes/command-graders.ts";
import { commandSettingsSchema } from "../../../src/domain/scoring/scorers/user-defined.ts";
import { graderContract } from "../../contract/graders.ts";

function open(settings = {}, env = {}) {
  const run = [process.execPath, "grader-stand-in.cjs"];
  const mine = commandSettingsSchema.parse({ run, cwd: import.meta.dirname, persistent: true, ...settings });
  const grader = new CommandGraders({ mine }, env).open("mine");
  onTestFinished(() => grader.close());
  return grader;
}

describe.each([true, false])("with persistent: %s", (persistent) => {
  graderContract(() => open({ persistent, concurrency: 2 }));
});

test("a persistent program starts once for each slot, and ends with the grader", async () => {
  const grader = open({ concurrency: 2 });
  const grades = await Promise.all(Array.from({ length: 50 }, () => grader.grade({ output: "pid" })));
  const pids = new Set(grades.map(({ reason }) => Number(reason)));
  expect(pids.size).toBe(2);
  await grader.close();
  for (const pid of pids) expect(() => process.kill(pid, 0)).toThrow("ESRCH");
});

test.each([
  ["words", "did not answer as", {}],
  ["stale", 'did not repeat the sample\'s "id"', {}],
  ["flood", "printed over 1 MB", {}],
  ["hang", "gave no score in 0.05 s", { timeout_seconds: 0.05 }],
  ["pid", "ended without a line such as", { run: [process.execPath, "-p", "1"], persistent: false }],
])("%s has no score, because it %s", async (output, reason, settings) => {
  const grade = await open(settings).grade({ output });
  expect(grade).toEqual({ score: null, reason: expect.stringContaining(reason) });
  expect(grade.reason.length).toBeLessThan(1200);
});

test("only listed variables reach the program, and their values stay out of reasons", async () => {
  const env = { LANG: "C", ROUTER: "sk-provider-secret", GRADER_KEY: "grader-secret" };
  const grader = open({ pass_env: ["GRADER_KEY"] }, env);
  const seen = JSON.parse((await grader.grade({ output: "env" })).reason);
  expect(seen).toMatchObject({ LANG: "C", GRADER_KEY: "[GRADER_KEY]" });
  expect(seen).not.toHaveProperty("ROUTER");
  expect((await grader.grade({ output: "crash" })).reason).toContain("division by zero [GRADER_KEY]");
});

test("a program that is not there is a fault of the config", async () => {
  await expect(open({ run: ["./not-there"] }).grade({})).rejects.toMatchObject({
    code: "invalid_config",
    message: expect.stringContaining('commands.mine: "./not-there" did not start'),
  });
});
