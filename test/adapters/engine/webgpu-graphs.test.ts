import { expect, test, vi } from "vitest";
import { lowerForWebGpu, OnnxRuntime } from "../../../src/adapters/engine/graph/runtime.ts";
import { expectPeftGreedyTokens, expectPeftLogprobsAndGradients } from "./parity.ts";
import { FIXTURES, GPU_ARCHITECTURES, loadFixture } from "./support.ts";

test.each(GPU_ARCHITECTURES)(
  "the graphs made for a GPU give PEFT's results for %s when run on the CPU",
  async (name) => {
    const fixture = loadFixture(name, FIXTURES, { device: "webgpu" });
    const cpu = new OnnxRuntime({ device: "cpu", threads: 1 });
    const compile = vi
      .spyOn(fixture.model, "compile")
      .mockImplementation((graph) => cpu.compile(lowerForWebGpu(graph)));
    await expectPeftLogprobsAndGradients(fixture);
    await expectPeftGreedyTokens(fixture);
    expect(compile).toHaveBeenCalledTimes(3);
  },
);
