import { z } from "zod";
import { chunks, isRecord } from "../../../collections.ts";
import { TimeSlice } from "../../../event-loop.ts";
import { DEFAULT_EMBEDDER } from "../../../models/embedding-model.ts";
import { canonicalJson } from "../../datasets/comparable.ts";
import { type RowValues, textOfCell } from "../../datasets/row.ts";
import { onlyColumns } from "./cells.ts";
import { NearDuplicateIndex } from "./near-duplicate-index.ts";
import { columnSchema, defineStep } from "./step.ts";

const BATCH = 64;

interface PipelineRowText {
  readonly id: string;
  readonly text: string;
}

/** The step that drops duplicate rows and keeps the earliest. Rows arrive in source order, so timing has no effect. */
export const deduplicate = defineStep({
  options: z
    .strictObject({
      type: z.literal("deduplicate"),
      columns: z.array(columnSchema).min(1).optional().describe("What to compare. The whole row by default"),
      threshold: z
        .number()
        .positive()
        .max(1)
        .optional()
        .describe("Also drop a row with at least this cosine similarity to a kept row"),
      embedder: z.string().min(1).optional().describe("The embedding model, if not the default one"),
    })
    .refine(({ threshold, embedder }) => threshold || !embedder, {
      path: ["threshold"],
      message: "`embedder` needs a threshold, such as 0.9.",
    }),
  needs: ({ columns = [] }) => columns,
  embedders: ({ threshold, embedder = DEFAULT_EMBEDDER }) => (threshold ? [embedder] : []),
  wholeSet:
    ({ columns, threshold, embedder = DEFAULT_EMBEDDER }, { embed }) =>
    async (rows) => {
      const dropped = new Map<string, string>();
      const firsts = new Map<string, string>();
      const distinct: PipelineRowText[] = [];
      for await (const { id, values } of rows()) {
        const compared = columns ? onlyColumns(values, columns) : values;
        const key = canonicalJson(compared);
        const first = firsts.get(key);
        if (first !== undefined) dropped.set(id, `a duplicate of ${first}`);
        else {
          firsts.set(key, id);
          if (threshold) distinct.push({ id, text: wordsOf(compared) });
        }
      }
      if (!threshold) return dropped;
      const withText = distinct.filter(({ text }) => text !== "");
      for await (const { id, reason } of nearDuplicates(withText, threshold, (texts) => embed(embedder, texts))) {
        dropped.set(id, reason);
      }
      return dropped;
    },
});

/** Returns a row's text for embedding, without the JSON around messages, which would make all chats look alike. */
function wordsOf(values: RowValues): string {
  const said = (item: unknown): string => textOfCell(isRecord(item) ? (item.content ?? item) : item);
  return Object.values(values).flat().map(said).join("\n").trim();
}

/** Compares each row only with kept rows, so that a chain of small differences cannot drop dissimilar rows. */
async function* nearDuplicates(
  entries: readonly PipelineRowText[],
  threshold: number,
  embed: (texts: string[]) => Promise<readonly Float32Array[]>,
): AsyncGenerator<{ id: string; reason: string }> {
  const index = new NearDuplicateIndex(threshold);
  const kept: string[] = [];
  const slice = new TimeSlice();
  for (const batch of chunks(entries, BATCH)) {
    const vectors = await embed(batch.map(({ text }) => text));
    for (const [position, vector] of vectors.entries()) {
      if (slice.isOver) await slice.next();
      const { id } = batch[position] as PipelineRowText;
      const duplicate = index.findOrKeep(vector);
      if (duplicate)
        yield { id, reason: `a near duplicate of ${kept[duplicate.index]} (cosine ${duplicate.cosine.toFixed(3)})` };
      else kept.push(id);
    }
  }
}
