import { expect, it } from "vitest";
import { RunStoppedError } from "../../../src/adapters/cli/exit.ts";

it.each([
  ["grpo", "train"],
  ["eval", "eval"],
  ["pipeline", "pipeline"],
  ["analysis", "analysis"],
])("advises resuming a cancelled %s run with `%s resume`", (kind, group) => {
  const { message } = new RunStoppedError({ id: "x001", kind, status: "cancelled" }, { command: "npx tunesmith" });
  expect(message).toBe(`x001 was cancelled. Carry on with: npx tunesmith ${group} resume x001`);
});
