import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/reference/**", "test/browser/**", "test/integration/**"],
    env: { HF_HUB_OFFLINE: "1" },
    // By default one core is left idle, which on a machine with two doubles the time.
    maxWorkers: "100%",
    // Loading the service afresh for each file would take a quarter of the time.
    isolate: false,
    unstubEnvs: true,
    // A guard against hangs, not a speed check.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
