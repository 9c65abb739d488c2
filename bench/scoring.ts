import { createHash } from "node:crypto";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { secondsFor } from "./engine.ts";
import { MODEL } from "./inputs.ts";
import { finishRun, memoryGb, withService } from "./service.ts";
import { banking77, jsonl, withValidation } from "./tasks.ts";

const columns = { input: "input", target: "target" };

/**
 * An eval of a fine-tune on BANKING77's test rows, or on the first `only` of them, through the service. `folder` is a
 * checkpoint of an adapter for the model. Without it, one is trained first, on 2,000 rows.
 */
export async function scoring({ only, folder: checkpoint }) {
  const test = banking77("test").slice(0, Number(only ?? Number.POSITIVE_INFINITY));
  const train = withValidation(banking77("train"), 0).train.slice(0, checkpoint ? 2 : 2000);
  await withService([], async ({ client, folder, pid }) => {
    for (const [name, rows] of Object.entries({ train, test })) await client.addDataset({ name, content: jsonl(rows) });
    const sft = { kind: "sft", base_model: MODEL, dataset: "train", columns, epochs: 1, test_size: 0 };
    const tuned = await finishRun(client, sft);
    // The service knows only its own runs' models, so a given adapter takes the place of a run's.
    for (const file of checkpoint ? ["adapter_config.json", "adapter_model.safetensors"] : []) {
      copyFileSync(join(checkpoint, file), join(folder, "artifacts/runs", tuned.id, "checkpoints/final", file));
    }

    const before = cpuSeconds(pid);
    let run;
    const seconds = await secondsFor(async () => {
      run = await finishRun(client, { kind: "eval", model: tuned.result.model, dataset: "test", columns });
    });
    const figures = { "CPU seconds": cpuSeconds(pid) - before, seconds, "peak GB": memoryGb(pid) };

    const replies = [];
    let cutOff = 0;
    for await (const { index, output, truncated } of client.samples(run.id)) {
      replies[index] = output;
      cutOff += Number(truncated);
    }
    const text = jsonl(replies);
    const digest = createHash("sha256").update(text).digest("hex").slice(0, 16);
    const cache = join(import.meta.dirname, "../.cache");
    mkdirSync(cache, { recursive: true });
    writeFileSync(join(cache, `replies-${digest}.jsonl`), text);

    const right = replies.filter((reply, i) => reply === test[i].target).length;
    // One reply that repeats itself until max_tokens costs more than all the others together.
    console.log(`\nScoring ${test.length} rows: ${right} right, and ${cutOff} cut off at max_tokens.`);
    console.log(`The replies are in .cache/replies-${digest}.jsonl`);
    console.table([Object.fromEntries(Object.entries(figures).map(([name, value]) => [name, +value.toFixed(1)]))]);
  });
}

/** Of a process and its children, from Linux's /proc, which counts in hundredths of a second; NaN elsewhere. */
function cpuSeconds(pid: number): number {
  if (process.platform !== "linux") return Number.NaN;
  // The user and system times of the process, and then of its children that have ended.
  const ticks = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 15).map(Number);
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  return [...ticks.map((tick) => tick / 100), ...children.map(Number).map(cpuSeconds)].reduce((a, b) => a + b);
}
