import { readFileSync } from "node:fs";
import { parse } from "csv-parse/sync";
import { readArchitecture } from "../src/adapters/engine/models/read-architecture.ts";
import { ResidentModel } from "../src/adapters/engine/resident-model.ts";
import { AdapterTrainer } from "../src/adapters/engine/training/adapter-trainer.ts";
import { FolderTokenizerLoader } from "../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { engineSettingsSchema } from "../src/domain/models/engine-settings.ts";
import { Pcg64 } from "../src/domain/random.ts";
import { datumOf, relativeError } from "../test/adapters/engine/support.ts";
import { secondsFor } from "./engine.ts";
import { MODEL, modelFolder, publicFile } from "./inputs.ts";

/** What rounding the frozen weights costs, on real text. In this process, because no port gives out a gradient. */
export async function int8Cost() {
  const folder = await modelFolder();
  const { tokenizer } = await new FolderTokenizerLoader().load(folder);
  const rows = new Pcg64(0).shuffle(parse(readFileSync(publicFile("banking77/test.csv")), { columns: true }));
  const data = rows.slice(0, 64).map(({ text }) => datumOf(tokenizer.encode(`Customer: ${text}`)));

  const results = {};
  for (const precision of ["fp32", "int8"]) {
    const settings = engineSettingsSchema.parse({ precision });
    const model = new ResidentModel(readArchitecture(folder, MODEL), folder, settings);
    const lora = model.lora({ rank: 16, alpha: 32, roles: ["attention", "mlp"] });
    const trainer = new AdapterTrainer(model, settings, { lora, values: lora.initialValues(0) });
    const logprobs = (await trainer.forwardBackward(data)).logprobs.flat();
    const gradient = trainer.gradient.slice();
    results[precision] = { logprobs, gradient, seconds: await secondsFor(() => trainer.forwardBackward(data)) };
    await model.release();
  }

  const { fp32 } = results;
  const mean = (values) => values.reduce((a, b) => a + b) / values.length;
  const figures = ({ logprobs, gradient, seconds }) => ({
    "NLL a token": -mean(logprobs).toFixed(4),
    "mean logprob error": +mean(logprobs.map((logprob, i) => Math.abs(logprob - fp32.logprobs[i]))).toFixed(4),
    "relative gradient error": +relativeError(gradient, fp32.gradient).toFixed(4),
    "training speed": +(fp32.seconds / seconds).toFixed(2),
  });
  console.log(`\nint8 against fp32 on ${fp32.logprobs.length} tokens of BANKING77's test texts`);
  console.table({ fp32: figures(fp32), int8: figures(results.int8) });
}
