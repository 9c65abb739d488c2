import { test } from "vitest";
import { hasCode } from "../../../src/domain/errors.ts";
import {
  expectPeftGreedyTokens,
  expectPeftLogprobsAndGradients,
  expectTorchLosses,
} from "../../adapters/engine/parity.ts";
import { FIXTURES, GPU_ARCHITECTURES, loadFixture } from "../../adapters/engine/support.ts";

// Compiling fails if any node would run on the CPU, so passing shows that none does.
test.for(GPU_ARCHITECTURES)("%s matches PEFT on WebGPU", async (name, { skip }) => {
  const fixture = loadFixture(name, FIXTURES, { device: "webgpu" });
  try {
    await expectPeftGreedyTokens(fixture);
  } catch (error) {
    skip(hasCode(error, "invalid_config"), "needs a GPU");
    throw error;
  }
  await expectPeftLogprobsAndGradients(fixture);
  await expectPeftLogprobsAndGradients(fixture, { memory_gb: 0.1 });
  if (name === "smollm2") await expectTorchLosses(fixture);
});
