import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/integration/**/*.test.ts"],
    globalSetup: "test/integration/support/global-setup.ts",
    env: { HF_HUB_OFFLINE: "1" },
    maxWorkers: 2,
    unstubEnvs: true,
    // Guards against hangs, not speed checks.
    testTimeout: 240_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000 } },
  },
});
