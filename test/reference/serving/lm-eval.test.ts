import { expect, test } from "vitest";
import { canIsolate } from "../support/loopback.ts";
import { publicData } from "../support/public-data.ts";
import { pythonEnv, TORCH } from "../support/python.ts";
import { runClient } from "./isolated.ts";

const questions = publicData("truthfulqa/TruthfulQA.csv");
/** The last three are lm-eval's `api` extra. */
const PACKAGES = [TORCH, "transformers", "accelerate", "lm-eval==0.4.13", "aiohttp", "tenacity", "tiktoken"];

const MODEL = "HuggingFaceTB/SmolLM2-135M";

test.skipIf(!canIsolate()).for([0, 20, 40])(
  "lm-eval's local-completions agrees with its hf back end, on 20 questions from number %i",
  async (first, context) => {
    const file = questions(context);
    const python = await pythonEnv("lm-eval", PACKAGES);
    const { ours, theirs } = await runClient(python, "lm_eval_client.py", MODEL, file, String(first));
    const gap = Math.max(...ours.loglikelihoods.map((value, i) => Math.abs(value - theirs.loglikelihoods[i])));
    const counts = { answers: ours.greedy.length, greedy: ours.greedy.filter(Boolean).length };
    console.log({ ours: ours.accuracy, theirs: theirs.accuracy, gap, ...counts, written: ours.written });
    expect(counts.answers).toBeGreaterThan(60);
    expect(gap).toBeLessThan(0.002);
    expect({ ...ours, loglikelihoods: [] }).toEqual({ ...theirs, loglikelihoods: [] });
  },
);
