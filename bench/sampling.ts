import { randomTokens, secondsFor, withEngine } from "./engine.ts";
import { modelFolder, torchDtypes, torchPeer } from "./inputs.ts";
import { llamaTimer } from "./llama-cpp.ts";
import { type BenchOptions, race } from "./race.ts";
import { memoryGb } from "./service.ts";

const PROMPT_TOKENS = 32;
const NEW_TOKENS = 64;

/**
 * The prompts are equally long and share nothing, which is the best case for a peer that pads and has no prefix cache.
 * `only` is a precision, `fp32` or `int8`.
 */
export async function sampling(options: BenchOptions & { only?: string }) {
  const model = await modelFolder();
  for (const [precision, type] of [
    ["fp32", "F32"],
    ["int8", "Q8_0"],
  ] as const) {
    if (options.only && options.only !== precision) continue;
    const dtypes = precision === "fp32" ? await torchDtypes() : [];
    const llama = await llamaTimer(model, type);
    if (!llama) console.log("Skipped llama.cpp: it needs Linux and micromamba.");
    for (const batch of [16, 1]) {
      const prompts = Array.from({ length: batch }, (_, i) => randomTokens(PROMPT_TOKENS, i));
      const llamaSampling = async () => {
        const seconds = await llama({ batch, promptTokens: PROMPT_TOKENS, newTokens: NEW_TOKENS });
        return figures(batch, { seconds, peakGb: Number.NaN });
      };
      const transformers = dtypes.map((dtype) => [
        `transformers, ${dtype}`,
        () => transformersSampling(model, prompts, dtype),
      ]);
      const contenders = {
        [`tunesmith, ${precision}`]: () => ourSampling(model, prompts, { precision }),
        ...(llama && { [`llama.cpp, ${type}`]: llamaSampling }),
        ...Object.fromEntries(batch > 1 ? transformers : []),
      };
      await race(`Sampling ${batch} x ${NEW_TOKENS} tokens, reading the prompts included`, contenders, options);
    }
  }
}

export function ourSampling(source, prompts, settings) {
  return withEngine(settings, async (engine) => {
    const sampler = await engine.openSampler({ model: { source } });
    const sample = (prompt, maxTokens) => sampler.sample({ prompt, count: 1, maxTokens, temperature: 0, stop: [] });
    await Promise.all(prompts.map(() => sample([1, 2], 2)));
    const seconds = await secondsFor(() => Promise.all(prompts.map((prompt) => sample(prompt, NEW_TOKENS))));
    return figures(prompts.length, { seconds, peakGb: memoryGb(engine.pid) });
  });
}

export async function transformersSampling(model, prompts, dtype, device = "cpu") {
  const job = { model, prompts, dtype, device, newTokens: NEW_TOKENS };
  return figures(prompts.length, await torchPeer("generate.py", job, device === "cpu" ? "pinned" : "any"));
}

function figures(batch, { seconds, peakGb }) {
  return { "tokens/s": (batch * NEW_TOKENS) / seconds, "model process GB": peakGb };
}
