import { Readable } from "node:stream";
import { z } from "zod";
import type { AnalysisReports } from "../../../../app/analysis/analysis-reports.ts";
import { ANALYSIS_FORMATS, analysisFormatSchema } from "../../../../app/analysis/export-formats.ts";
import type { EvalReports } from "../../../../app/evaluation/results/eval-reports.ts";
import { EVAL_FORMATS, evalFormatSchema } from "../../../../app/evaluation/results/export-formats.ts";
import type { Runs } from "../../../../app/runs/runs.ts";
import { validate } from "../../../../domain/validation.ts";
import type { Api } from "../../api.ts";

const anyFormat = z.enum([...new Set([...evalFormatSchema.options, ...analysisFormatSchema.options])]);
const evalQuery = z.object({ format: evalFormatSchema.default("jsonl") });
const analysisQuery = z.object({ format: analysisFormatSchema.default("json") });

interface Download {
  readonly extension: string;
  readonly contentType: string;
  readonly content: Readable;
}

export function runExportRoutes(api: Api, runs: Runs, evals: EvalReports, analyses: AnalysisReports): void {
  async function ofEval(id: string, query: unknown): Promise<Download> {
    const { format } = validate(evalQuery, query, "invalid_request");
    return { ...EVAL_FORMATS[format], content: Readable.from(await evals.export(id, format), { objectMode: false }) };
  }

  async function ofAnalysis(id: string, query: unknown): Promise<Download> {
    const { format } = validate(analysisQuery, query, "invalid_request");
    const content = Readable.from([await analyses.export(id, format)], { objectMode: false });
    return { ...ANALYSIS_FORMATS[format], content };
  }

  api.get(
    "/v1/runs/:id/export",
    {
      schema: {
        tags: ["runs"],
        summary: "Download an eval run or an analysis as a file",
        params: z.object({ id: z.string() }),
        querystring: z.strictObject({
          format: anyFormat.optional().describe("By default jsonl for an eval, and json for an analysis"),
        }),
      },
    },
    async ({ params: { id }, query }, reply) => {
      const download = (await runs.get(id)).kind === "analysis" ? ofAnalysis : ofEval;
      const { contentType, extension, content } = await download(id, query);
      return reply
        .type(contentType)
        .header("content-disposition", `attachment; filename="${id}.${extension}"`)
        .send(content);
    },
  );
}
