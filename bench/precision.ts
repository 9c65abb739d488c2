import { readArchitecture } from "../src/adapters/engine/models/read-architecture.ts";
import { ResidentModel } from "../src/adapters/engine/resident-model.ts";
import { AdapterTrainer } from "../src/adapters/engine/training/adapter-trainer.ts";
import { FolderTokenizerLoader } from "../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { engineSettingsSchema } from "../src/domain/models/engine-settings.ts";
import { Pcg64 } from "../src/domain/random.ts";
import { datumOf, relativeError } from "../test/adapters/engine/support.ts";
import { secondsFor, withEngine } from "./engine.ts";
import { MODEL, modelFolder } from "./inputs.ts";
import { finishRun, memoryGb, withService } from "./service.ts";
import { banking77, jsonl, withValidation } from "./tasks.ts";

const LARGER_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct";
const mean = (values) => values.reduce((a, b) => a + b) / values.length;

/** What each way to hold the frozen weights costs, on real text. In this process, as no port gives out a gradient. */
export async function precisionCost() {
  const folder = await modelFolder(LARGER_MODEL);
  const { tokenizer } = await new FolderTokenizerLoader().load(folder);
  const rows = new Pcg64(0).shuffle(banking77("test"));
  const data = rows.slice(0, 64).map(({ input }) => datumOf(tokenizer.encode(`Customer: ${input}`)));

  const table = {};
  let exact;
  for (const precision of ["fp32", "auto", "bf16", "nf4", "int8"]) {
    const settings = engineSettingsSchema.parse({ precision });
    const model = new ResidentModel(readArchitecture(folder, LARGER_MODEL), folder, settings);
    const lora = model.lora({ rank: 16, alpha: 32, roles: ["attention", "mlp"] });
    const trainer = new AdapterTrainer(model, settings, { lora, values: lora.initialValues(0) });
    const logprobs = (await trainer.forwardBackward(data, { roughLogprobs: true })).logprobs.flat();
    const gradient = trainer.gradient.slice();
    const seconds = await secondsFor(() => trainer.forwardBackward(data, { roughLogprobs: true }));
    await model.release();

    exact ??= { logprobs, gradient, seconds };
    const errors = logprobs.map((logprob, i) => Math.abs(logprob - exact.logprobs[i]));
    table[precision] = {
      "NLL a token": -mean(logprobs).toFixed(4),
      "mean logprob error": +mean(errors).toPrecision(2),
      largest: +Math.max(...errors).toPrecision(2),
      "relative gradient error": +relativeError(gradient, exact.gradient).toPrecision(2),
      "training speed": +(exact.seconds / seconds).toFixed(2),
      "GB when loaded": await loadedGb(precision),
    };
  }
  console.log(`\nSmolLM2-360M against fp32, on ${exact.logprobs.length} tokens of BANKING77's test texts`);
  console.table(table);
  if (table.bf16.largest > 1e-5) throw new Error("16-bit weights changed a logprob.");
}

/** What the engine's process grows by, from `builtin/tiny` to the model, after scoring a few tokens with each. */
function loadedGb(precision: string) {
  return withEngine({ precision }, async (engine) => {
    const after = async (source) => {
      await (await engine.openSampler({ model: { source } })).logprobs([1, 2, 3]);
      return memoryGb(engine.pid, "VmRSS");
    };
    const before = await after("builtin/tiny");
    return +((await after(LARGER_MODEL)) - before).toFixed(2);
  });
}

/** Fine-tunes for two epochs on 1,000 rows of BANKING77 at each precision, with a seed for each round. */
export async function precisionAccuracy({ rounds, only = "fp32,auto,nf4" }) {
  const { train, validation } = withValidation(banking77("train"), 400);
  const parts = {
    train: train.slice(0, 1000),
    validation,
    test: new Pcg64(0).shuffle(banking77("test")).slice(0, 1500),
  };
  const columns = { input: "input", target: "target" };
  const sft = {
    kind: "sft",
    base_model: MODEL,
    dataset: "train",
    test_dataset: "validation",
    columns,
    epochs: 2,
    eval_every: 0,
  };
  for (const precision of only.split(",")) {
    await withService([`engine.precision=${precision}`], async ({ client }) => {
      for (const [name, rows] of Object.entries(parts)) await client.addDataset({ name, content: jsonl(rows) });
      for (let seed = 0; seed < rounds; seed++) {
        const { result } = await finishRun(client, { ...sft, seed });
        const scored = await finishRun(client, { kind: "eval", model: result.model, dataset: "test", columns });
        console.log(precision, `seed ${seed}`, JSON.stringify({ ...result, ...scored.result.scores }));
      }
    });
  }
}
