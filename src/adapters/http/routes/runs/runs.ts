import type { FastifyReply } from "fastify";
import { z } from "zod";
import type { EvalResults } from "../../../../app/evaluation/results/eval-results.ts";
import { kindNameSchema, runSpecSchema } from "../../../../app/runs/kinds.ts";
import type { Runs } from "../../../../app/runs/runs.ts";
import { outcomeSchema } from "../../../../domain/evaluation/outcomes.ts";
import { checkpointSchema } from "../../../../domain/runs/checkpoint.ts";
import {
  annotationSchema,
  type Run,
  runSchema,
  runStatusSchema,
  sampleSchema,
  stepMetricsSchema,
} from "../../../../domain/runs/run.ts";
import { validate } from "../../../../domain/validation.ts";
import { type Api, pageQuerySchema, pageSchema } from "../../api.ts";
import { problemSchema } from "../../problems.ts";

const tags = ["runs"];
const params = z.object({ id: z.string() });
export const submitHeaders = z.looseObject({ "idempotency-key": z.string().min(1).max(255).optional() });

export function idempotencyKeyOf(headers: unknown): string | undefined {
  return validate(submitHeaders, headers, "invalid_request")["idempotency-key"];
}

/** The log's line ties the request's id to the run's. */
export function sendSubmitted(run: Run, reply: FastifyReply): FastifyReply {
  reply.log.info({ run: run.id }, "run submitted");
  return reply.status(202).header("location", `/v1/runs/${run.id}`).send(run);
}

export function runRoutes(api: Api, runs: Runs, evalResults: EvalResults): void {
  api.post(
    "/v1/runs",
    {
      schema: {
        tags,
        summary: "Check a spec and start its run",
        headers: submitHeaders,
        body: runSpecSchema,
        response: { 202: runSchema, 422: problemSchema },
      },
      // The use case checks a spec against its own kind, which gives clearer errors than the union would.
      validatorCompiler: () => () => true,
    },
    async ({ body, headers }, reply) => sendSubmitted(await runs.submit(body, idempotencyKeyOf(headers)), reply),
  );

  api.get(
    "/v1/runs",
    {
      schema: {
        tags,
        summary: "List runs, newest first",
        querystring: pageQuerySchema.extend({
          kind: kindNameSchema.optional(),
          status: runStatusSchema.optional(),
          archived: z.enum(["false", "true", "all"]).default("false").describe("`true` lists only the archived runs"),
        }),
        response: { 200: pageSchema(runSchema) },
      },
    },
    ({ query: { kind, status, archived, ...page } }) =>
      runs.list({ kind, status, archived: archived === "all" ? undefined : archived === "true" }, page),
  );

  const ofRun = (summary: string) => ({ schema: { tags, summary, params, response: { 200: runSchema } } });
  api.get("/v1/runs/:id", ofRun("Describe a run"), ({ params }) => runs.get(params.id));
  api.patch(
    "/v1/runs/:id",
    { schema: { ...ofRun("Archive or restore a run, or set its note").schema, body: annotationSchema } },
    ({ params, body }) => runs.annotate(params.id, body),
  );
  api.post("/v1/runs/:id/cancel", ofRun("Stop a run, keeping what it has saved"), ({ params }) =>
    runs.cancel(params.id),
  );
  api.post("/v1/runs/:id/resume", ofRun("Carry on from what a run has saved"), ({ params }) => runs.resume(params.id));

  api.get(
    "/v1/runs/:id/samples",
    {
      schema: {
        tags,
        summary: "List a run's samples",
        params,
        querystring: pageQuerySchema.extend({
          outcome: outcomeSchema.optional().describe("Of an eval: only the samples with this outcome"),
          scorer: z.string().optional().describe("Whose outcome counts. By default any scorer's"),
        }),
        response: { 200: pageSchema(sampleSchema) },
      },
    },
    ({ params: { id }, query: { outcome, scorer, ...page } }) =>
      outcome === undefined ? runs.samples(id, page) : evalResults.samples(id, outcome, scorer, page),
  );

  const lists = { metrics: stepMetricsSchema, checkpoints: checkpointSchema };
  for (const list of Object.keys(lists) as (keyof typeof lists)[]) {
    const response = { 200: pageSchema<z.ZodType>(lists[list]) };
    api.get(
      `/v1/runs/:id/${list}`,
      { schema: { tags, summary: `List a run's ${list}`, params, querystring: pageQuerySchema, response } },
      ({ params, query }) => runs[list](params.id, query),
    );
  }
}
