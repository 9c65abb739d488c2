import { readFileSync } from "node:fs";
import { parse } from "csv-parse/sync";
import { Pcg64 } from "../src/domain/random.ts";
import { publicFile } from "./inputs.ts";

/** Public datasets as rows of `{input, target}`, by the file that they come from. */
const read = (path: string) => readFileSync(publicFile(path), "utf8");

export function banking77(file: "train" | "test") {
  return parse(read(`banking77/${file}.csv`), { columns: true }).map((row) => ({
    input: row.text,
    target: row.category,
  }));
}

/** The target is the slots as JSON. The slots that the system had asked for go in the input, or `7` is ambiguous. */
export function restaurants8k(file: "train_0" | "train_3" | "test") {
  return JSON.parse(read(`restaurants8k/${file}.json`)).map(({ userInput: { text }, context, labels = [] }) => {
    const slots = labels.map(({ slot, valueSpan }) => [
      slot,
      text.slice(valueSpan.startIndex ?? 0, valueSpan.endIndex),
    ]);
    const asked = context?.requestedSlots?.length ? `(Asked for: ${context.requestedSlots.join(", ")}) ` : "";
    return { input: asked + text, target: JSON.stringify(Object.fromEntries(slots.sort())) };
  });
}

export function nl2bash() {
  const [descriptions, commands] = ["nl", "cm"].map((kind) => read(`nl2bash/all.${kind}`).trimEnd().split("\n"));
  return descriptions.map((input, line) => ({ input, target: commands[line] }));
}

export const jsonl = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

/** Seeded validation rows, and the other rows without any that ask the same question. */
export function withValidation(rows, count: number) {
  const shuffled = new Pcg64(0).shuffle(rows.filter(({ input }) => input.trim() !== ""));
  const validation = shuffled.slice(0, count);
  const asked = new Set(validation.map(({ input }) => input.toLowerCase()));
  return { validation, train: shuffled.filter(({ input }) => !asked.has(input.toLowerCase())) };
}
