import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Safetensors } from "../../../src/adapters/engine/weights/safetensors.ts";
import { FolderTokenizerLoader } from "../../../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { sliceOf, zeros } from "../../../src/domain/analysis/nd-array.ts";
import { ScratchEngine } from "../../support/engine.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { pythonEnv, TORCH } from "../support/python.ts";

const python = await pythonEnv("transformer-lens", [TORCH, "transformer-lens==4.5.0", "transformers==5.23.0"]);

/** The largest difference between two cells, as it is and as a share of the largest cell. */
function errorsOf(ours, theirs) {
  let [absolute, largest] = [0, 0];
  for (const [i, expected] of theirs.entries()) {
    // transformers hides a key with the lowest float.
    if (ours[i] === -Infinity && expected < -1e30) continue;
    absolute = Math.max(absolute, Math.abs(ours[i] - expected));
    largest = Math.max(largest, Math.abs(expected));
  }
  return { absolute, relative: absolute === 0 ? 0 : absolute / largest, largest };
}

test.each(["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])(
  "every hook of %s, and its gradient, matches TransformerLens",
  async (source) => {
    const engine = new ScratchEngine();
    onTestFinished(() => engine.close());
    const inspector = await engine.openInspector({ model: { source } });
    const { path } = await engine.hub.fetch({ source }, "weights");
    const { tokenizer } = await new FolderTokenizerLoader().load(path);
    const tokens = tokenizer.encode("When John and Mary went to the shops, John gave the bag to");
    const [answer] = tokenizer.encode(" Mary");
    const hooks = Object.keys(inspector.structure.hooks);

    const seed = zeros(tokens.length, inspector.structure.width);
    sliceOf(seed, -1).data.set((await inspector.logitDirections([answer])).directions.data);
    const backward = { seeds: { "ln_final.hook_normalized": seed }, of: hooks };
    const [trace] = await inspector.run([{ tokens, read: hooks, logits: { positions: [...tokens.keys()] }, backward }]);
    const ours = [
      ["logits", trace.logits],
      ...Object.entries(trace.activations),
      ...Object.entries(trace.gradients).map(([hook, gradient]) => [`gradient of ${hook}`, gradient]),
    ];

    const file = join(scratchFolder(), "hooks.safetensors");
    const shapes = await python.run(join(import.meta.dirname, "hooks.py"), { source, tokens, answer, hooks, file });
    const theirs = Safetensors.ofFile(file);
    const worst = { absolute: 0, relative: 0, largest: 0 };
    for (const [name, { data, dims }] of ours) {
      expect(dims, name).toEqual(shapes[name]);
      let expected = theirs.read(name, dims).data;
      // Their hook_resid_mid is on the MLP's branch alone, so its gradient lacks the path that skips the MLP.
      if (/^gradient.*resid_mid$/.test(name)) {
        const skip = theirs.read(name.replace("resid_mid", "resid_post"), dims).data;
        expected = expected.map((branch, i) => branch + skip[i]);
      }
      const { absolute, relative, largest } = errorsOf(data, expected);
      expect(relative, name).toBeLessThan(1e-4);
      // SmolLM2's stream holds numbers so large that neighbouring floats are more than 1e-3 apart.
      if (source.endsWith("gpt2")) expect(absolute, name).toBeLessThan(1e-3);
      worst.absolute = Math.max(worst.absolute, absolute);
      worst.relative = Math.max(worst.relative, relative);
      worst.largest = Math.max(worst.largest, largest);
    }
    console.log(source, `${hooks.length} hooks`, worst);
  },
);
