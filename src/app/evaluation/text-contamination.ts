import { range } from "../../domain/collections.ts";
import { PhraseFinder } from "../../domain/data/datasets/phrase-finder.ts";
import { findCell, textOfCell } from "../../domain/data/datasets/row.ts";
import { whenEventLoopIsFree } from "../../domain/event-loop.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import type { StoredSpec } from "../../domain/runs/run.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import { piecesOf } from "../../domain/training/text/document-tokens.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import { type MappedRows, questionsOf } from "../data/datasets/overlap.ts";
import { trainingText } from "../training/raw-text.ts";
import { rowsOfFirstSteps } from "../training/training-rows.ts";

/** A run on raw text, up to one of its checkpoints. */
export interface TextTraining {
  readonly spec: StoredSpec<"sft">;
  readonly column: string;
  readonly steps: number;
  readonly format: () => Promise<LoadedChatFormat>;
}

/** The lines of the rows whose question is part of the text that a run trained on. */
export async function linesInTrainedText(
  { rows, mapping }: MappedRows,
  { spec, column, steps, format: loadFormat }: TextTraining,
  datasets: Datasets,
): Promise<number[]> {
  const questions: [{ line: number }, string][] = [];
  for await (const row of rows) questions.push([{ line: row.line }, questionsOf(row, mapping).at(-1) ?? ""]);

  // Finding the text that was trained on means tokenizing it all, so first check whether any document has a question.
  const inDocuments = new PhraseFinder(questions);
  const dataset = await datasets.get(spec.dataset);
  for await (const { values } of datasets.scan(dataset, selectRows(dataset.rows, spec))) {
    for (const { text, continues } of piecesOf(textOfCell(findCell(values, column)))) {
      await whenEventLoopIsFree(() => inDocuments.read(text, continues));
    }
  }
  if (inDocuments.found.size === 0) return [];

  const format = await loadFormat();
  const { train } = await trainingText(spec, column, format, datasets);
  const trained = new Set(rowsOfFirstSteps(range(train.blockCount), spec, steps));
  const inBlocks = new PhraseFinder(questions);
  for (const index of range(train.blockCount).filter((each) => trained.has(each))) {
    await whenEventLoopIsFree(() => {
      const { targets, weights } = train.block(index);
      const text = format.profile.tokenizer.decode(targets.filter((_, i) => weights[i] !== 0));
      inBlocks.read(text, trained.has(index - 1));
    });
  }
  return questions.flatMap(([row]) => (inBlocks.found.has(row) ? [row.line] : []));
}
