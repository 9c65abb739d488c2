import { type FastifyBaseLogger, fastify } from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import type { Container } from "inversify";
import type { z } from "zod";
import { ApiKeys } from "../../app/access/api-keys.ts";
import { AnalysisReports } from "../../app/analysis/analysis-reports.ts";
import { CallPipeline } from "../../app/calls/call-pipeline.ts";
import { ComparisonPages } from "../../app/comparison/comparison-pages.ts";
import { Comparisons } from "../../app/comparison/comparisons.ts";
import { Datasets } from "../../app/datasets/datasets.ts";
import { ExportDataset } from "../../app/datasets/export-dataset.ts";
import { ImportDataset } from "../../app/datasets/import-dataset.ts";
import { Reports } from "../../app/datasets/reports.ts";
import { Deletions } from "../../app/deletion/deletions.ts";
import { Embeddings } from "../../app/embeddings/embeddings.ts";
import { EvalReports } from "../../app/evaluation/eval-reports.ts";
import { EvalResults } from "../../app/evaluation/eval-results.ts";
import { Evals } from "../../app/evaluation/evals.ts";
import { ExportModel } from "../../app/export/export-model.ts";
import { ExportLeaderboard } from "../../app/leaderboards/export-leaderboard.ts";
import { Leaderboards } from "../../app/leaderboards/leaderboards.ts";
import { Lineages } from "../../app/lineage/lineages.ts";
import { ModelCatalogue } from "../../app/models/catalogue.ts";
import { Models } from "../../app/models/models.ts";
import { Activity } from "../../app/operations/activity.ts";
import { Readiness } from "../../app/operations/readiness.ts";
import { Pipelines } from "../../app/pipelines/pipelines.ts";
import { Provenance } from "../../app/pipelines/provenance.ts";
import { Staleness } from "../../app/pipelines/staleness.ts";
import { Prompts } from "../../app/prompts/prompts.ts";
import { AddDocuments } from "../../app/retrieval/add-documents.ts";
import { Collections } from "../../app/retrieval/collections.ts";
import { Retrieval } from "../../app/retrieval/retrieval.ts";
import { StoredRollouts } from "../../app/rl/stored-rollouts.ts";
import { RunEvents } from "../../app/runs/run-events.ts";
import { Runs } from "../../app/runs/runs.ts";
import { Serving } from "../../app/serving/serving.ts";
import { TOKENS } from "../../app/tokens.ts";
import { CheckpointScores } from "../../app/training/checkpoint-scores.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { validate } from "../../domain/validation.ts";
import { tinkerApi } from "../tinker/server/api.ts";
import type { Api } from "./api.ts";
import { addGuards } from "./guards/guards.ts";
import { parseJsonBody } from "./json-body.ts";
import { onePerTurn } from "./one-per-turn.ts";
import { openAiRoutes } from "./openai/api.ts";
import { describeApi } from "./openapi.ts";
import { metricsRoute } from "./operations/metrics.ts";
import { probeRoutes } from "./operations/probes.ts";
import { requestIdOf, returnRequestId } from "./operations/request-id.ts";
import { sendProblem } from "./problems.ts";
import { agreementRoute } from "./routes/agreement.ts";
import { analysisRoutes } from "./routes/analyses.ts";
import { checkpointEvalsRoute } from "./routes/checkpoint-evals.ts";
import { collectionRoutes } from "./routes/collections.ts";
import { comparisonPageRoute } from "./routes/comparison-page.ts";
import { comparisonRoutes } from "./routes/comparisons.ts";
import { dataToolRoutes } from "./routes/data-tools.ts";
import { exportRoute } from "./routes/dataset-export.ts";
import { importRoute } from "./routes/dataset-import.ts";
import { datasetRoutes } from "./routes/datasets.ts";
import { deletionRoutes } from "./routes/deletion.ts";
import { evalResultRoutes } from "./routes/eval-results.ts";
import { evalsRoute } from "./routes/evals.ts";
import { keyRoutes } from "./routes/keys.ts";
import { leaderboardRoutes } from "./routes/leaderboards.ts";
import { lineageRoute } from "./routes/lineage.ts";
import { modelExportRoute } from "./routes/model-export.ts";
import { pipelineRoutes } from "./routes/pipelines.ts";
import { promptRoutes } from "./routes/prompts.ts";
import { provenanceRoutes } from "./routes/provenance.ts";
import { renderRoutes } from "./routes/render.ts";
import { rolloutsRoute } from "./routes/rollouts.ts";
import { runEventsRoute } from "./routes/run-events.ts";
import { runExportRoute } from "./routes/run-export.ts";
import { runRoutes } from "./routes/runs.ts";
import { systemRoutes } from "./routes/system.ts";
import { usageRoute } from "./routes/usage.ts";

export async function createServer(container: Container): Promise<Api> {
  const { limits } = container.get(TOKENS.config);
  const api = await baseServer(container);
  await describeApi(api);

  operationsRoutes(api, container);
  systemRoutes(api);
  keyRoutes(api, container.get(ApiKeys));
  renderRoutes(api, container.get(Models));
  dataToolRoutes(api, container.get(Datasets), container.get(Reports));
  importRoute(api, container.get(ImportDataset));
  exportRoute(api, container.get(ExportDataset));
  modelExportRoute(api, container.get(ExportModel));
  promptRoutes(api, container.get(Prompts));
  lineageRoute(api, container.get(Lineages));
  pipelineRoutes(api, container.get(Pipelines), container.get(Staleness));
  evalsRoute(api, container.get(Evals));
  comparisonRoutes(api, container.get(Comparisons));
  runExportRoute(api, container.get(Runs), container.get(EvalReports), container.get(AnalysisReports));
  analysisRoutes(api, container.get(AnalysisReports));
  agreementRoute(api, container.get(Runs), container.get(Datasets));
  collectionRoutes(api, container.get(Collections), container.get(AddDocuments), container.get(Retrieval));
  usageRoute(api, container.get(CallPipeline));
  checkpointEvalsRoute(api, container.get(CheckpointScores));
  comparisonPageRoute(api, container.get(ComparisonPages));
  leaderboardRoutes(api, container.get(Leaderboards), container.get(ExportLeaderboard));
  rolloutsRoute(api, container.get(StoredRollouts));
  runRoutes(api, container.get(Runs), container.get(EvalResults));
  runEventsRoute(api, container.get(Runs), container.get(RunEvents));
  deletionRoutes(api, container.get(Deletions));
  provenanceRoutes(api, container.get(Provenance));
  evalResultRoutes(api, container.get(EvalResults));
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
  api.addHook("onRequest", onePerTurn());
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
  metricsRoute(api, container.get(Activity));
  probeRoutes(api, container.get(Readiness));
}
