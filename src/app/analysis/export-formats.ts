import { z } from "zod";
import type { NamedTensors } from "../../domain/analysis/ops/operation.ts";
import type { AnalysisExportFormat, AnalysisReport } from "../../domain/analysis/report.ts";
import { TunesmithError } from "../../domain/errors.ts";
import type { HtmlReports } from "../../ports/html-reports.ts";
import type { TensorFiles } from "../../ports/tensor-files.ts";

interface AnalysisExportServices {
  readonly pages: HtmlReports;
  readonly tensorFiles: TensorFiles;
  tensorsOf(operation: string): Promise<NamedTensors>;
}

interface AnalysisFormatDefinition {
  readonly extension: string;
  readonly contentType: string;
  write(report: AnalysisReport, services: AnalysisExportServices): Promise<string | Uint8Array>;
}

export const ANALYSIS_FORMATS = {
  json: { extension: "json", contentType: "application/json; charset=utf-8", write: json },
  html: {
    extension: "html",
    contentType: "text/html; charset=utf-8",
    write: (report, { pages }) => pages.analysis(report),
  },
  safetensors: { extension: "safetensors", contentType: "application/octet-stream", write: safetensors },
} satisfies Record<AnalysisExportFormat, AnalysisFormatDefinition>;

export const analysisFormatSchema = z.enum(Object.keys(ANALYSIS_FORMATS) as AnalysisExportFormat[]);

async function json({ run, operations }: AnalysisReport): Promise<string> {
  return `${JSON.stringify({ run, operations })}\n`;
}

/** Exports the tensors of all operations as one safetensors file, naming each `OPERATION.TENSOR`. */
async function safetensors({ run, operations }: AnalysisReport, services: AnalysisExportServices): Promise<Uint8Array> {
  const all: Record<string, NamedTensors[string]> = {};
  for (const { name } of operations) {
    for (const [key, tensor] of Object.entries(await services.tensorsOf(name))) all[`${name}.${key}`] = tensor;
  }
  if (Object.keys(all).length > 0) return services.tensorFiles.encode(all);
  throw new TunesmithError("invalid_request", `${run.id} has no tensors. Export it as JSON.`);
}
