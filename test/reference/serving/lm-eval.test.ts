import { expect, test } from "vitest";
import { canIsolate } from "../support/loopback.ts";
import { publicData } from "../support/public-data.ts";
import { pythonEnv, TORCH } from "../support/python.ts";
import { runClient } from "./isolated.ts";

const questions = publicData("truthfulqa/TruthfulQA.csv");
/** The last three are lm-eval's `api` extra. */
const PACKAGES = [TORCH, "transformers", "accelerate", "lm-eval==0.4.13", "aiohttp", "tenacity", "tiktoken"];

test.skipIf(!canIsolate())("lm-eval's local-completions agrees with its hf back end on SmolLM2", async (context) => {
  const file = questions(context);
  const { ours, theirs } = await runClient(
    await pythonEnv("lm-eval", PACKAGES),
    "lm_eval_client.py",
    "HuggingFaceTB/SmolLM2-135M",
    file,
    "60",
  );
  const gap = Math.max(...ours.loglikelihoods.map((value, i) => Math.abs(value - theirs.loglikelihoods[i])));
  const counts = { answers: ours.greedy.length, greedy: ours.greedy.filter(Boolean).length };
  console.log({ ours: ours.accuracy, theirs: theirs.accuracy, gap, ...counts, written: ours.written });
  expect(counts.answers).toBeGreaterThan(180);
  expect(gap).toBeLessThan(0.002);
  expect({ ...ours, loglikelihoods: [] }).toEqual({ ...theirs, loglikelihoods: [] });
});
