import { join } from "node:path";
import fc from "fast-check";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { readEncoderConfig } from "../../../src/adapters/engine/embedding/encoder-config.ts";
import { loadEncoderTokenizer } from "../../../src/adapters/engine/embedding/encoder-tokenizer.ts";
import { loadEncoder } from "../../../src/adapters/engine/embedding/load-encoder.ts";
import { Embeddings } from "../../../src/app/models/embeddings.ts";
import { dot } from "../../../src/domain/analysis/nd-array.ts";
import { ENCODER_TYPES, TUNE_EMBEDDERS } from "../../../src/domain/models/embedding-model.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";
import { LONG_TEXT, randomEncoder } from "../../support/embedders.ts";
import { serve } from "../../support/service.ts";
import { pythonEnv, TORCH } from "../support/python.ts";

const counting = (words) => Array.from({ length: words }, (_, index) => ["red", "boats", "sail"][index % 3]).join(" ");

const TEXTS = [
  "My card has not arrived yet.",
  "",
  " \n\t ",
  "Crème brûlée à São Paulo; naïve Straße, İstanbul, Việt Nam",
  "cafe\u0301 ﬁnal ＦＵＬＬ width, non\u00a0breaking, zero\u200bwidth, nul\u0000byte",
  "机器学习很有趣。東京へ行きます。한국어 문장",
  "rare𠮷han",
  "ΟΔΥΣΣΕΥΣ και ο δρόμος",
  "Привет, мир! مرحبا بالعالم नमस्ते दुनिया",
  "👩‍👩‍👧 emoji🙂inside",
  "typed [SEP] and [CLS] and [MASK]",
  "for (let i = 0; i < n; i++) { sum += a[i] ** 2; } // $5.00, 50%",
  "a".repeat(300),
  // Each side of the limit of 256 tokens, and far past it.
  ...[253, 254, 255, 400].map((words) => `${counting(words)} volcano`),
  "Long documents are cut off, 長い文書も. ".repeat(2000),
  ...fc.sample(fc.string({ unit: "grapheme-ascii", minLength: 20, maxLength: 200 }), { seed: 1, numRuns: 20 }),
];

const SENTENCES = [
  ["Book", "a", "table", "for", "4", "at", "7:30pm", ",", "under", "Vasilievna-O'Neil"],
  ["Réservez", "à", "São", "Paulo", "东京", "завтра"],
];

const twin = async (script, input) =>
  (await pythonEnv("sentence-transformers", [TORCH, "sentence-transformers"])).run(
    join(import.meta.dirname, script),
    input,
  );
const gap = (expected, actual) => Math.max(...expected.map((value, index) => Math.abs(value - actual[index])));

async function served() {
  let container;
  const rebind = (bound) => {
    container = bound;
  };
  const { url } = await serve({ rebind });
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: "any", maxRetries: 0 });
  const embed = async (model) =>
    (await openai.embeddings.create({ model, input: TEXTS })).data.map((row) => row.embedding);
  return { embed, embeddings: container.get(Embeddings) };
}

test.each([
  ["Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"],
  ...Object.values(TUNE_EMBEDDERS).flatMap((names) => names.map((name) => [name, name])),
])("%s matches sentence-transformers, for texts through OpenAI's client and for words", async (model, original) => {
  const expected = await twin("sentence_transformers_twin.py", { model: original, texts: TEXTS, sentences: SENTENCES });
  const { embed, embeddings } = await served();
  const gaps = (await embed(model)).map((vector, text) => gap(expected.vectors[text], vector));
  const words = await embeddings.embedWords(await embeddings.pin(model), SENTENCES);
  const wordGap = Math.max(...words.map(({ data }, text) => gap(expected.words[text].flat(), data)));
  const int8 = await embeddings.embed(await embeddings.pin(model, { precision: "int8" }), TEXTS);
  const cosines = int8.vectors.map((vector, text) => dot(vector, expected.vectors[text]));

  console.log(model, { texts: Math.max(...gaps), words: wordGap, int8Cosine: Math.min(...cosines) });
  expect(TEXTS.filter((_, text) => !(gaps[text] < 1e-4))).toEqual([]);
  expect(wordGap).toBeLessThan(1e-4);
  expect(Math.min(...cosines)).toBeGreaterThan(0.995);
});

test("random models of each architecture match transformers", async () => {
  const settings = engineSettingsSchema.parse({});
  const folders = ENCODER_TYPES.map((type) => randomEncoder(type));
  const cases = folders.map((folder) => {
    const tokenizer = loadEncoderTokenizer(folder, readEncoderConfig(folder));
    return { folder, ids: tokenizer.addSpecialTokens(tokenizer.encode(LONG_TEXT)) };
  });
  const expected = await twin("transformers_twin.py", cases);
  for (const [index, folder] of folders.entries()) {
    const { vectors } = await (await loadEncoder({ folder, format: "safetensors", settings })).embed([LONG_TEXT]);
    console.log(ENCODER_TYPES[index], expected[index].slice(0, 3));
    expect(gap(expected[index], vectors[0])).toBeLessThan(1e-5);
  }
});
