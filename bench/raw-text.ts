/** `tunesmith train run FOLDER` with its defaults, and its perplexity before training beside that of transformers. */

import { execFile } from "node:child_process";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { FolderTokenizerLoader } from "../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { trainingText } from "../src/app/training/raw-text.ts";
import { range } from "../src/domain/collections.ts";
import { collect } from "../src/domain/page.ts";
import { MODEL, modelFolder, Skipped, torchPeer } from "./inputs.ts";
import { BIN, memoryGb, watchHealth, withService } from "./service.ts";

export async function rawText({ folder }) {
  if (folder === undefined) throw new Skipped("needs a folder of documents, given with --folder");
  const model = await modelFolder();
  const { spec, result, blocks } = await withService([], async ({ url, pid, client }) => {
    const health = await watchHealth(url);
    const began = performance.now();
    const args = [BIN, "train", "run", resolve(folder), `base_model=${MODEL}`, "--server", url];
    const command = promisify(execFile)(process.execPath, args);
    command.child.stderr.pipe(process.stderr);
    console.log(`\n${(await command).stdout}`);
    const seconds = ((performance.now() - began) / 1000).toFixed(0);
    console.log(`${seconds} s; ${memoryGb(pid).toFixed(1)} GB; /healthz took at most ${await health.stop()} ms.`);
    const run = await client.run("e001");
    return { ...run, blocks: await heldOutBlocks(client, run.spec, model) };
  });
  const { before, ratio } = result.perplexity;
  console.log(`Blocks of ${spec.max_length}, ${spec.batch_size} to a batch, at a rate of ${spec.learning_rate}.`);
  if (!(ratio.value < 1)) throw new Error("Training did not lower the held-out perplexity.");

  const peer = await torchPeer("perplexity.py", { model, blocks });
  console.log(`Before training, on ${blocks.length} blocks: ${before.value} here, ${peer.perplexity} in transformers.`);
  if (!(Math.abs(before.value / peer.perplexity - 1) < 1e-4)) throw new Error("The two perplexities differ.");
}

/** Packs the run's held-out text again, from the rows that the service stored. */
async function heldOutBlocks(client, spec, model: string) {
  const rows = await collect(client.datasetRows(spec.dataset));
  const datasets = {
    get: (ref) => client.dataset(ref),
    scan: (_, ids) => ids.map((id) => ({ ...rows[id], line: id + 1 })),
  };
  const profile = await new FolderTokenizerLoader().load(model);
  const format = { profile, run: async (work, ...args) => work({ profile }, ...args) };
  const { test } = await trainingText(spec, "text", format as never, datasets as never);
  return range(test.blockCount).map((index) => test.example(index));
}
