import { type Dataset, pinnedRef, rowIds } from "../../../domain/data/datasets/dataset.ts";
import { tokenCountsOf } from "../../../domain/data/datasets/dataset-checker.ts";
import type { DatasetPreview, DatasetReport } from "../../../domain/data/datasets/report.ts";
import type { LoadedChatFormat } from "../../../domain/models/model-format.ts";
import { spansOf } from "../../../domain/models/renderers/preview.ts";
import { documentMarks } from "../../../domain/training/text/document-tokens.ts";
import { PackedText } from "../../../domain/training/text/packed-text.ts";
import { rowsError } from "./check-rows.ts";
import type { Datasets } from "./datasets.ts";
import { type DocumentRequest, readDocuments } from "./documents.ts";

/** What reports and previews give as the renderer, since raw text has none. */
const RAW_TEXT = "raw text";

/** Checks a dataset of raw text as training would. `against` is another dataset, with the column of its documents. */
export async function reportDocuments(
  datasets: Datasets,
  request: Omit<DocumentRequest, "ids">,
  maxLength: number,
  against?: { dataset: Dataset; column: string },
): Promise<DatasetReport> {
  const { dataset, format, signal } = request;
  const { documents, findings } = await readDocuments(datasets, { ...request, ids: rowIds(dataset) });
  if (against) {
    const other = await readDocuments(datasets, {
      ...against,
      ids: rowIds(against.dataset),
      format: undefined,
      signal,
    });
    const lines = new Map(other.documents.toReversed().map(({ fingerprint, line }) => [fingerprint, line]));
    for (const document of documents) {
      const line = lines.get(document.fingerprint);
      if (line) findings.add("overlap", document, [`also at line ${line} of ${pinnedRef(against.dataset)}.`]);
    }
  }
  const texts = documents.map(({ tokens }) => tokens);
  const marks = format && documentMarks(format.profile);
  const packed = marks && new PackedText(texts, marks, maxLength);
  const lengths = texts.map(({ length }) => length + (marks?.end.length ?? 0));
  return {
    dataset: pinnedRef(dataset),
    ok: documents.length > 0 && findings.list().every(({ severity }) => severity !== "error"),
    rows: dataset.rows,
    usable: documents.length,
    renderer: packed ? RAW_TEXT : null,
    max_length: maxLength,
    tokens: packed ? tokenCountsOf(lengths, packed.trainedTokens) : null,
    blocks: packed?.blockCount,
    findings: findings.list(),
    warnings: [],
  };
}

/** Shows the first block of each document, as if a block began with it. */
export async function previewDocuments(
  datasets: Datasets,
  request: DocumentRequest & { readonly format: LoadedChatFormat },
  maxLength: number,
): Promise<DatasetPreview> {
  const { profile } = request.format;
  const { documents, findings } = await readDocuments(datasets, request);
  const faulty = findings.list().find(({ severity }) => severity === "error");
  if (faulty) throw rowsError(faulty.count, faulty.rows);
  const examples = documents.map(({ id, line, tokens }) => {
    const packed = new PackedText([tokens], documentMarks(profile), maxLength);
    const example = packed.example(0);
    const rest = { cut: 0, in_later_blocks: packed.trainedTokens - (example.tokens.length - 1) };
    return { row_id: id, line, ...example, ...rest, spans: spansOf(example, profile.tokenizer) };
  });
  return { dataset: pinnedRef(request.dataset), renderer: RAW_TEXT, examples };
}
