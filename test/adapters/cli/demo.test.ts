import { readFileSync } from "node:fs";
import { expect, it, onTestFinished, vi } from "vitest";
import { project } from "./run-cli.ts";

it("falls back to builtin/tiny without the Hub, and learns the task", async () => {
  const { path, run } = project();
  vi.stubEnv("HF_HOME", path("empty"));
  vi.stubEnv("HF_HUB_CACHE", path("empty"));
  onTestFinished(() => void vi.unstubAllEnvs());

  const { code, stdout, stderr } = await run("demo", "--json");
  expect(stderr).toMatch(/The Hub cannot be reached/);
  expect(code).toBe(0);
  const { spec, result } = JSON.parse(stdout);
  expect(spec.base_model).toBe("builtin/tiny");
  expect(result).toMatchObject({ learned: true, test: { n: 60 } });
});

it("holds its test tickets out of training", () => {
  const tickets = (split) => readFileSync(`examples/tickets/tickets-${split}.csv`, "utf8").trim().split("\n").slice(1);
  expect(new Set([...tickets("train"), ...tickets("test")]).size).toBe(180 + 60);
});
