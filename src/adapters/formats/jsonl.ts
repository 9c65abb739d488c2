import { lineError } from "../../domain/data/datasets/row.ts";
import type { Format } from "./format.ts";
import { parseRow } from "./json-row.ts";
import { readLines } from "./lines.ts";

export const jsonl: Format = {
  // Objects below a stray line are claimed too: they should be refused as JSON, not as CSV.
  recognises: (head) => /^\s*(\{|[^#\s][^\n]*\n(\s*\n)?\{"\w+":)/.test(head),

  async *read(bytes, options) {
    for await (const source of readLines(bytes, options)) {
      const start = source.text.trimStart();
      if (start === "") continue;
      if (!start.startsWith("{"))
        throw lineError(source.line, 'expected a JSON object, such as {"text": "..."}, on each line.');
      yield parseRow(source, options);
    }
  },
};
