import { readFileSync } from "node:fs";
import { parse } from "csv-parse/sync";
import { Pcg64 } from "../src/domain/random.ts";
import { publicFile } from "./inputs.ts";

const read = (path: string) => readFileSync(publicFile(path), "utf8");
const lines = (path: string) => read(path).trim().split("\n");
const jsonLines = (path: string) => lines(path).map((line) => JSON.parse(line));
const csv = (path: string) => parse(read(path), { columns: true, bom: true });
const sentences = (text: string) => text.split(/\n|(?<=[.?!]) +/);

/** Distinct short texts in a seeded order. The public sets are small, so their longer texts are cut into sentences. */
export function publicTexts(count: number): string[] {
  const solutions = jsonLines("gsm8k/example_model_solutions.jsonl").flatMap((row) =>
    Object.values(row).map((each) => each.solution ?? each),
  );
  const maths = jsonLines("math500/test.jsonl").flatMap(({ problem, solution }) => [problem, solution]);
  const long = [...solutions, ...maths, ...jsonLines("ifeval/input_data.jsonl").map(({ prompt }) => prompt)];
  const texts = [
    ...["train", "test"].flatMap((part) => csv(`banking77/${part}.csv`).map(({ text }) => text)),
    ...["train_0", "test"].flatMap((part) =>
      JSON.parse(read(`restaurants8k/${part}.json`)).map(({ userInput }) => userInput.text ?? ""),
    ),
    ...csv("truthfulqa/TruthfulQA.csv").flatMap((row) =>
      [row.Question, row["Correct Answers"], row["Incorrect Answers"]].flatMap((cell) => cell.split("; ")),
    ),
    ...lines("nl2bash/all.nl"),
    ...lines("nl2bash/all.cm"),
    ...long,
    ...long.flatMap(sentences),
    ...solutions.flatMap((text) => text.replace(/<<.*?>>/g, "").split("\n")),
  ];
  const byWords = new Map(texts.map((text) => [text.toLowerCase().replace(/\s+/g, " ").trim(), text.trim()]));
  byWords.delete("");
  if (byWords.size < count) throw new Error(`The public data has only ${byWords.size} distinct texts.`);
  return new Pcg64(0).shuffle([...byWords.values()]).slice(0, count);
}
