import { join } from "node:path";
import { expect, test } from "vitest";
import { expectPeftLogprobsAndGradients } from "../../adapters/engine/parity.ts";
import { loadFixture, relativeError } from "../../adapters/engine/support.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { pythonEnv, TORCH } from "../support/python.ts";

const python = await pythonEnv("transformers", [TORCH, "transformers==5.27.1", "peft==0.22.0"]);

test("random layers of Qwen3.5-0.8B's size match transformers and PEFT over 1,000 tokens", async () => {
  const root = scratchFolder();
  const wanted = await python.run(join(import.meta.dirname, "make_qwen3_5.py"), join(root, "model"));
  const fixture = loadFixture("model", root);
  await expectPeftLogprobsAndGradients(fixture, { pack_tokens: 2048 });

  const { prompt, greedy } = fixture.expected;
  const request = { prompt, count: 1, maxTokens: greedy.length, temperature: 0, stop: [] };
  const [{ tokens, logprobs }] = await fixture.sampler({ pack_tokens: 400 }).sample(request);
  expect(tokens).toEqual(greedy);
  expect(relativeError(logprobs, wanted)).toBeLessThan(1e-4);
});
