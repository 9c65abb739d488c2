import { type FastifyBaseLogger, fastify } from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import type { Container } from "inversify";
import type { z } from "zod";
import { AnalysisReports } from "../../app/analysis/analysis-reports.ts";
import { DatasetReports } from "../../app/data/datasets/dataset-reports.ts";
import { Datasets } from "../../app/data/datasets/datasets.ts";
import { ExportDataset } from "../../app/data/datasets/export-dataset.ts";
import { ImportDataset } from "../../app/data/datasets/import-dataset.ts";
import { NamedPipelines } from "../../app/data/pipelines/named-pipelines.ts";
import { Provenance } from "../../app/data/pipelines/provenance.ts";
import { Staleness } from "../../app/data/pipelines/staleness/staleness.ts";
import { AddDocuments } from "../../app/data/retrieval/add-documents.ts";
import { Collections } from "../../app/data/retrieval/collections.ts";
import { Retrieval } from "../../app/data/retrieval/retrieval.ts";
import { ComparisonPages } from "../../app/evaluation/comparison/comparison-pages.ts";
import { Comparisons } from "../../app/evaluation/comparison/comparisons.ts";
import { ExportLeaderboard } from "../../app/evaluation/leaderboards/export-leaderboard.ts";
import { Leaderboards } from "../../app/evaluation/leaderboards/leaderboards.ts";
import { NamedEvals } from "../../app/evaluation/named/named-evals.ts";
import { EvalReports } from "../../app/evaluation/results/eval-reports.ts";
import { EvalResults } from "../../app/evaluation/results/eval-results.ts";
import { CallPipeline } from "../../app/models/calls/call-pipeline.ts";
import { ModelCatalogue } from "../../app/models/catalogue.ts";
import { Embeddings } from "../../app/models/embeddings.ts";
import { Models } from "../../app/models/models.ts";
import { Prompts } from "../../app/models/prompts.ts";
import { ApiKeys } from "../../app/operations/access/api-keys.ts";
import { Deletions } from "../../app/operations/deletion/deletions.ts";
import { Lineages } from "../../app/operations/lineages.ts";
import { Readiness } from "../../app/operations/readiness.ts";
import { ServiceMetrics } from "../../app/operations/service-metrics.ts";
import { RunEvents } from "../../app/runs/run-events.ts";
import { Runs } from "../../app/runs/runs.ts";
import { ExportModel } from "../../app/serving/export-model.ts";
import { Serving } from "../../app/serving/serving.ts";
import { TOKENS } from "../../app/tokens.ts";
import { CheckpointRemoval } from "../../app/training/checkpoint-removal.ts";
import { CheckpointScores } from "../../app/training/checkpoint-scores.ts";
import { StoredRollouts } from "../../app/training/rl/stored-rollouts.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { validate } from "../../domain/validation.ts";
import { tinkerApi } from "../tinker/server/api.ts";
import { admission } from "./admission.ts";
import type { Api } from "./api.ts";
import { addGuards } from "./guards/guards.ts";
import { parseJsonBody } from "./json-body.ts";
import { openAiRoutes } from "./openai/api.ts";
import { describeApi } from "./openapi.ts";
import { metricRoutes } from "./operations/metrics.ts";
import { probeRoutes } from "./operations/probes.ts";
import { requestIdOf, returnRequestId } from "./operations/request-id.ts";
import { sendProblem } from "./problems.ts";
import { analysisRoutes } from "./routes/analyses.ts";
import { collectionRoutes } from "./routes/collections.ts";
import { datasetRoutes } from "./routes/datasets/datasets.ts";
import { datasetExportRoutes } from "./routes/datasets/export.ts";
import { datasetImportRoutes } from "./routes/datasets/import.ts";
import { datasetToolRoutes } from "./routes/datasets/tools.ts";
import { deletionRoutes } from "./routes/deletion.ts";
import { agreementRoutes } from "./routes/evals/agreement.ts";
import { comparisonRoutes } from "./routes/evals/comparisons.ts";
import { evalRoutes } from "./routes/evals/evals.ts";
import { leaderboardRoutes } from "./routes/evals/leaderboards.ts";
import { evalResultRoutes } from "./routes/evals/results.ts";
import { keyRoutes } from "./routes/keys.ts";
import { lineageRoutes } from "./routes/lineage.ts";
import { modelExportRoutes } from "./routes/models/export.ts";
import { renderRoutes } from "./routes/models/render.ts";
import { usageRoutes } from "./routes/models/usage.ts";
import { pipelineRoutes } from "./routes/pipelines/pipelines.ts";
import { provenanceRoutes } from "./routes/pipelines/provenance.ts";
import { promptRoutes } from "./routes/prompts.ts";
import { runEventRoutes } from "./routes/runs/events.ts";
import { runExportRoutes } from "./routes/runs/export.ts";
import { runRoutes } from "./routes/runs/runs.ts";
import { checkpointEvalRoutes } from "./routes/training/checkpoint-evals.ts";
import { deleteCheckpointRoute } from "./routes/training/delete-checkpoint.ts";
import { rolloutRoutes } from "./routes/training/rollouts.ts";
import { webPageRoutes } from "./routes/web-page.ts";

export async function createServer(container: Container): Promise<Api> {
  const { limits } = container.get(TOKENS.config);
  const api = await baseServer(container);
  await describeApi(api);

  operationsRoutes(api, container);
  webPageRoutes(api);
  keyRoutes(api, container.get(ApiKeys));

  datasetToolRoutes(api, container.get(Datasets), container.get(DatasetReports));
  datasetImportRoutes(api, container.get(ImportDataset));
  datasetExportRoutes(api, container.get(ExportDataset));
  collectionRoutes(api, container.get(Collections), container.get(AddDocuments), container.get(Retrieval));
  promptRoutes(api, container.get(Prompts));
  pipelineRoutes(api, container.get(NamedPipelines), container.get(Staleness));
  provenanceRoutes(api, container.get(Provenance));

  runRoutes(api, container.get(Runs), container.get(EvalResults));
  runEventRoutes(api, container.get(Runs), container.get(RunEvents));
  runExportRoutes(api, container.get(Runs), container.get(EvalReports), container.get(AnalysisReports));
  checkpointEvalRoutes(api, container.get(CheckpointScores));
  rolloutRoutes(api, container.get(StoredRollouts));
  analysisRoutes(api, container.get(AnalysisReports));
  lineageRoutes(api, container.get(Lineages));
  deleteCheckpointRoute(api, container.get(CheckpointRemoval));
  deletionRoutes(api, container.get(Deletions));

  evalRoutes(api, container.get(NamedEvals));
  evalResultRoutes(api, container.get(EvalResults));
  agreementRoutes(api, container.get(EvalResults));
  comparisonRoutes(api, container.get(Comparisons), container.get(ComparisonPages));
  leaderboardRoutes(api, container.get(Leaderboards), container.get(ExportLeaderboard));

  renderRoutes(api, container.get(Models));
  modelExportRoutes(api, container.get(ExportModel));
  usageRoutes(api, container.get(CallPipeline));

  // Each has a scope of its own, for its body parsers or its errors.
  await api.register((scope: Api) => datasetRoutes(scope, container.get(Datasets), limits.upload_bytes));
  await api.register((scope: Api) =>
    openAiRoutes(scope, container.get(Serving), container.get(ModelCatalogue), container.get(Embeddings)),
  );
  await tinkerApi(api, container);
  return api;
}

/** For a worker: /healthz, /readyz and /metrics, and nothing else. */
export async function createWorkerServer(container: Container): Promise<Api> {
  const api = await baseServer(container);
  operationsRoutes(api, container);
  return api;
}

/** What API nodes and workers share: request ids, guards and errors. */
async function baseServer(container: Container): Promise<Api> {
  const { server, limits } = container.get(TOKENS.config);
  const loggerInstance: FastifyBaseLogger = container.get(TOKENS.logger);
  const api = fastify({
    loggerInstance,
    trustProxy: server.trusted_proxies.length > 0 && server.trusted_proxies,
    bodyLimit: limits.json_bytes,
    // An event stream may stay open for hours, so closing cannot wait for it.
    forceCloseConnections: true,
    // Room for the longest dataset name with its version.
    routerOptions: { maxParamLength: 200 },
    genReqId: requestIdOf,
    // These come before any hook.
    frameworkErrors: (error, request, reply) => {
      returnRequestId(reply);
      sendProblem(error, request, reply);
    },
  }).withTypeProvider<ZodTypeProvider>();

  api.addHook("onRequest", async (_, reply) => returnRequestId(reply));
  api.addHook("onRequest", admission(api.server));
  await addGuards(api, container);
  // Whatever its label: curl calls a body a form unless told otherwise.
  api.removeAllContentTypeParsers();
  api.addContentTypeParser("*", { parseAs: "string" }, async (_: unknown, text: string) =>
    parseJsonBody(text, limits.nesting),
  );
  api.addHook("onSend", async (request, reply) => {
    if (reply.statusCode !== 413) return;
    // Fastify would hang up, and a client that is still sending would see a broken pipe instead of the reason.
    reply.removeHeader("connection");
    request.raw.resume();
  });
  api.setValidatorCompiler<z.ZodType>(({ schema }) => (data) => ({ value: validate(schema, data, "invalid_request") }));
  // The compiler has checked the responses, and parsing them again could only drop a user's oddly named column.
  api.setSerializerCompiler(() => JSON.stringify);
  api.setErrorHandler(sendProblem);
  api.setNotFoundHandler(({ method, url }) => {
    throw new TunesmithError("not_found", `There is no route ${method} ${url}. See /docs.`);
  });
  return api;
}

function operationsRoutes(api: Api, container: Container): void {
  metricRoutes(api, container.get(ServiceMetrics));
  probeRoutes(api, container.get(Readiness));
}
