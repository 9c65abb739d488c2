import { z } from "zod";
import type { EvalExportFormat, EvalReport } from "../../../domain/evaluation/exports/eval-report.ts";
import { evalJunit } from "../../../domain/evaluation/exports/junit.ts";
import { evalMarkdown, flatSamples, sampleColumns } from "../../../domain/evaluation/exports/tables.ts";
import type { DatasetWriter } from "../../../ports/dataset-writer.ts";
import type { HtmlReports } from "../../../ports/html-reports.ts";

interface EvalExportWriters {
  readonly tables: DatasetWriter;
  readonly pages: HtmlReports;
}

interface EvalFormatDefinition {
  readonly extension: string;
  readonly contentType: string;
  /** Streams the exported file. */
  write(report: EvalReport, tools: EvalExportWriters): AsyncIterable<string | Uint8Array>;
}

export const EVAL_FORMATS = {
  jsonl: { extension: "jsonl", contentType: "application/x-ndjson", write: jsonl },
  csv: { extension: "csv", contentType: "text/csv; charset=utf-8", write: csv },
  markdown: { extension: "md", contentType: "text/markdown; charset=utf-8", write: evalMarkdown },
  junit: { extension: "xml", contentType: "application/xml; charset=utf-8", write: evalJunit },
  html: { extension: "html", contentType: "text/html; charset=utf-8", write: html },
} satisfies Record<EvalExportFormat, EvalFormatDefinition>;

export const evalFormatSchema = z.enum(Object.keys(EVAL_FORMATS) as EvalExportFormat[]);

async function* jsonl({ samples }: EvalReport): AsyncGenerator<string> {
  for await (const sample of samples()) yield `${JSON.stringify(sample)}\n`;
}

function csv({ spec, samples }: EvalReport, { tables }: EvalExportWriters): AsyncIterable<Uint8Array> {
  const columns = sampleColumns(spec);
  return tables.write({ columns: Object.keys(columns), rows: () => flatSamples(samples(), columns) }, "csv");
}

async function* html(report: EvalReport, { pages }: EvalExportWriters): AsyncGenerator<string> {
  yield await pages.evalRun(report);
}
