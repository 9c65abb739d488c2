import { z } from "zod";
import type { NamedTensors } from "../../domain/analysis/ops/operation.ts";
import type { AnalysisFormat, AnalysisReport } from "../../domain/analysis/report.ts";
import { TunesmithError } from "../../domain/errors.ts";
import type { HtmlReports } from "../../ports/html-reports.ts";
import type { TensorFiles } from "../../ports/tensor-files.ts";

/** What formats need from outside the domain. */
interface ExportTools {
  readonly pages: HtmlReports;
  readonly tensorFiles: TensorFiles;
  tensorsOf(operation: string): Promise<NamedTensors>;
}

interface AnalysisFormatDefinition {
  readonly extension: string;
  readonly contentType: string;
  write(report: AnalysisReport, tools: ExportTools): Promise<string | Uint8Array>;
}

export const ANALYSIS_FORMATS = {
  json: { extension: "json", contentType: "application/json; charset=utf-8", write: json },
  html: {
    extension: "html",
    contentType: "text/html; charset=utf-8",
    write: (report, { pages }) => pages.analysis(report),
  },
  safetensors: { extension: "safetensors", contentType: "application/octet-stream", write: safetensors },
} satisfies Record<AnalysisFormat, AnalysisFormatDefinition>;

export const analysisFormatSchema = z.enum(Object.keys(ANALYSIS_FORMATS) as AnalysisFormat[]);

async function json({ run, operations }: AnalysisReport): Promise<string> {
  return `${JSON.stringify({ run, operations })}\n`;
}

/** Each tensor is named `OPERATION.TENSOR`. */
async function safetensors({ run, operations }: AnalysisReport, tools: ExportTools): Promise<Uint8Array> {
  const all: Record<string, NamedTensors[string]> = {};
  for (const { name } of operations) {
    for (const [key, tensor] of Object.entries(await tools.tensorsOf(name))) all[`${name}.${key}`] = tensor;
  }
  if (Object.keys(all).length > 0) return tools.tensorFiles.encode(all);
  throw new TunesmithError("invalid_request", `${run.id} has no tensors. Export it as JSON.`);
}
