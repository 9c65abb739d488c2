import type { FastifyReply } from "fastify";
import type { Container } from "inversify";
import { z } from "zod";
import { AnalysisReports } from "../../../app/analysis/analysis-reports.ts";
import { ANALYSIS_FORMATS, analysisFormatSchema } from "../../../app/analysis/export-formats.ts";
import { EvalReports } from "../../../app/evaluation/results/eval-reports.ts";
import { EvalResults } from "../../../app/evaluation/results/eval-results.ts";
import { EVAL_FORMATS, evalFormatSchema } from "../../../app/evaluation/results/export-formats.ts";
import { DeletionService } from "../../../app/operations/deletions.ts";
import { Runs } from "../../../app/runs/runs.ts";
import { outcomeSchema } from "../../../domain/evaluation/outcomes.ts";
import { checkpointSchema } from "../../../domain/runs/checkpoint.ts";
import {
  annotationSchema,
  type Run,
  runSchema,
  runStatusSchema,
  sampleSchema,
  stepMetricsSchema,
} from "../../../domain/runs/run.ts";
import { kindNameSchema, runSpecSchema } from "../../../domain/runs/spec-schemas.ts";
import { validate } from "../../../domain/validation.ts";
import { type ApiServer, deletedSchema, idParams, listOf, sendDownload, skipValidation, taggedRoute } from "../api.ts";
import { problemSchema } from "../problems.ts";

const route = taggedRoute("runs");
export const submitHeaders = z.looseObject({ "idempotency-key": z.string().min(1).max(255).optional() });

export function idempotencyKeyOf(headers: unknown): string | undefined {
  return validate(submitHeaders, headers, "invalid_request")["idempotency-key"];
}

/** Answers 202 for a submitted run, and logs a line that links the request's id to the run's id. */
export function sendSubmitted(run: Run, reply: FastifyReply): FastifyReply {
  reply.log.info({ run: run.id }, "run submitted");
  return reply.status(202).header("location", `/v1/runs/${run.id}`).send(run);
}

const exportFormatSchema = z.enum([...new Set([...evalFormatSchema.options, ...analysisFormatSchema.options])]);
const evalQuery = z.object({ format: evalFormatSchema.default("jsonl") });
const analysisQuery = z.object({ format: analysisFormatSchema.default("json") });

export function runRoutes(api: ApiServer, container: Container): void {
  const runs = container.get(Runs);
  const evalResults = container.get(EvalResults);
  const deletions = container.get(DeletionService);
  const evals = container.get(EvalReports);
  const analyses = container.get(AnalysisReports);

  api.post(
    "/v1/runs",
    {
      ...route("Check a spec and start its run", {
        headers: submitHeaders,
        body: runSpecSchema,
        response: { 202: runSchema, 422: problemSchema },
      }),
      // The use case checks a spec against its own kind, which gives clearer errors than the union would.
      validatorCompiler: skipValidation,
    },
    async ({ body, headers }, reply) => sendSubmitted(await runs.submit(body, idempotencyKeyOf(headers)), reply),
  );

  api.get(
    "/v1/runs",
    route(
      "List runs, newest first",
      listOf(runSchema, {
        kind: kindNameSchema.optional(),
        status: runStatusSchema.optional(),
        parent: z.string().optional().describe("List only the runs that are parts of this one"),
        archived: z.enum(["false", "true", "all"]).default("false").describe("`true` lists only the archived runs"),
      }),
    ),
    ({ query: { kind, status, parent, archived, ...page } }) =>
      runs.list({ kind, status, parent, archived: archived === "all" ? undefined : archived === "true" }, page),
  );

  const oneRun = { params: idParams, response: { 200: runSchema } };
  api.get("/v1/runs/:id", route("Describe a run", oneRun), ({ params }) => runs.get(params.id));
  api.patch(
    "/v1/runs/:id",
    route("Archive or restore a run, or set its note", { ...oneRun, body: annotationSchema }),
    ({ params, body }) => runs.annotate(params.id, body),
  );
  api.post("/v1/runs/:id/cancel", route("Stop a run, keeping what it has saved", oneRun), ({ params }) =>
    runs.cancel(params.id),
  );
  api.post("/v1/runs/:id/resume", route("Carry on from what a run has saved", oneRun), ({ params }) =>
    runs.resume(params.id),
  );

  api.get(
    "/v1/runs/:id/samples",
    route("List a run's samples", {
      params: idParams,
      ...listOf(sampleSchema, {
        outcome: outcomeSchema.optional().describe("List only an eval's samples that have this outcome"),
        scorer: z.string().optional().describe("The scorer whose outcome is matched. By default, any scorer"),
      }),
    }),
    ({ params: { id }, query: { outcome, scorer, ...page } }) =>
      outcome === undefined ? runs.samples(id, page) : evalResults.samples(id, outcome, scorer, page),
  );

  api.get(
    "/v1/runs/:id/metrics",
    route("List a run's metrics", { params: idParams, ...listOf(stepMetricsSchema) }),
    ({ params, query }) => runs.metrics(params.id, query),
  );

  api.get(
    "/v1/runs/:id/checkpoints",
    route("List a run's checkpoints", { params: idParams, ...listOf(checkpointSchema) }),
    ({ params, query }) => runs.checkpoints(params.id, query),
  );

  api.delete(
    "/v1/runs/:id",
    route("Delete a finished run that nothing uses, with its files", {
      params: idParams,
      response: { 204: deletedSchema, 409: problemSchema },
    }),
    async ({ params }, reply) => {
      await deletions.run(params.id);
      return reply.status(204).send();
    },
  );

  api.get(
    "/v1/runs/:id/export",
    route("Download an eval run or an analysis as a file", {
      params: idParams,
      querystring: z.strictObject({
        format: exportFormatSchema.optional().describe("By default jsonl for an eval, and json for an analysis"),
      }),
    }),
    async ({ params: { id }, query }, reply) => {
      const send = (
        { extension, contentType }: Record<"extension" | "contentType", string>,
        content: Iterable<unknown> | AsyncIterable<unknown>,
      ) => sendDownload(reply, { filename: `${id}.${extension}`, contentType }, content);
      if ((await runs.get(id)).kind === "analysis") {
        const { format } = validate(analysisQuery, query, "invalid_request");
        return send(ANALYSIS_FORMATS[format], [await analyses.export(id, format)]);
      }
      const { format } = validate(evalQuery, query, "invalid_request");
      return send(EVAL_FORMATS[format], await evals.export(id, format));
    },
  );
}
