import { expect, it } from "vitest";
import { CliOutput } from "../../../src/adapters/cli/output.ts";
import { progressView } from "../../../src/adapters/cli/progress.ts";
import { fakeTerminal } from "./run-cli.ts";

it("prints a plain line for each tenth without a terminal", () => {
  const { terminal, written } = fakeTerminal();
  const view = progressView(terminal);
  view.show({ stage: "downloading", done: 0, total: 269e6, detail: "model.safetensors" });
  for (let done = 0; done <= 1000; done++) view.show({ stage: "training", done, total: 1000 });
  const tenths = Array.from({ length: 11 }, (_, i) => `training ${100 * i}/1000`);
  expect(written.stderr.trimEnd().split("\n")).toEqual(["downloading 0.0/269.0 MB model.safetensors", ...tenths]);
});

it("draws a bar that fits the terminal", () => {
  const { terminal, written } = fakeTerminal({ isTTY: true });
  const view = progressView(terminal);
  view.show({ stage: "training", done: 5, total: 10, detail: "x".repeat(100) });
  view.stop();
  expect(/training \[={12}-{12}\] 5\/10 x+/.exec(written.stderr)?.[0]).toHaveLength(59);
});

it("keeps a reply's escape sequences from the terminal", () => {
  const { terminal, written } = fakeTerminal();
  new CliOutput(terminal, false).result(null, "a\u001b[2Jb\nc");
  expect(written.stdout).toBe("a\uFFFD[2Jb\nc\n");
});
