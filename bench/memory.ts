import { freshTrainer, randomModel, randomTokens, secondsFor, step, withEngine } from "./engine.ts";
import { MODEL } from "./inputs.ts";
import { memoryGb } from "./service.ts";

/** Fails past a limit: what recomputing saves depends on the order in which ONNX Runtime runs the nodes. */
export async function peakMemory({ only }) {
  const cases = [
    ["SmolLM2-135M, 4,096 tokens", MODEL, 4096, {}, 8],
    ["SmolLM2-135M, 4,096 tokens, memory_gb: 4", MODEL, 4096, { memory_gb: 4 }, 4],
    ["Qwen3-0.6B's shape, 1,024 tokens", "Qwen3-0.6B", 1024, {}, 12],
    ["Qwen3-4B's shape, 512 tokens, memory_gb: 12", "Qwen3-4B", 512, { memory_gb: 12 }, 12],
    ["Qwen3-4B's shape, 512 tokens, memory_gb: 6, nf4", "Qwen3-4B", 512, { memory_gb: 6, precision: "nf4" }, 6],
  ];
  const rows = {};
  for (const [name, model, length, settings, limit] of cases) {
    if (only !== undefined && !name.includes(only)) continue;
    const source = model === MODEL ? model : await randomModel(model);
    rows[name] = await withEngine(settings, async (engine) => {
      const trainer = await freshTrainer(engine, source);
      const seconds = await secondsFor(() => step(trainer, [randomTokens(length, 0)]));
      return { "peak GB": Number(memoryGb(engine.pid).toFixed(2)), "seconds, with loading": Math.round(seconds) };
    });
    console.error(`  ${name}: ${rows[name]["peak GB"]} GB, of ${limit} allowed`);
    if (rows[name]["peak GB"] > limit) process.exitCode = 1;
  }
  console.log("\nThe engine's memory for one training step");
  console.table(rows);
}

/** Every step has another shape, which is what makes caches and allocators grow. */
export function steadyMemory() {
  return withEngine({}, async (engine) => {
    const trainer = await freshTrainer(engine, MODEL);
    const samples = [];
    for (let i = 0; i < 500; i++) {
      const long = i % 25 === 0 ? 200 + ((i * 37) % 101) : 0;
      await step(trainer, [randomTokens(long || 3 + (i % 17), i, 0), randomTokens(3 + (i % 23), i, 1)]);
      samples.push(memoryGb(engine.pid, "VmRSS"));
    }
    const hundreds = [0, 100, 200, 300, 400].map((from) => Math.max(...samples.slice(from, from + 100)).toFixed(2));
    console.log(`\nThe engine's most GB in each hundred of 500 steps: ${hundreds.join(", ")}`);
  });
}
