import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { type FastifyBaseLogger, type FastifyReply, fastify } from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import type { Container } from "inversify";
import type { z } from "zod";
import { TOKENS } from "../../app/tokens.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { validate } from "../../domain/validation.ts";
import { tinkerApi } from "../tinker/server/api.ts";
import { admissionHook } from "./admission.ts";
import type { ApiServer } from "./api.ts";
import { addGuards } from "./guards/guards.ts";
import { parseJsonBody } from "./json-body.ts";
import { openAiRoutes } from "./openai/routes.ts";
import { describeApi } from "./openapi.ts";
import { sendProblem } from "./problems.ts";
import { analysisRoutes } from "./routes/analyses.ts";
import { collectionRoutes } from "./routes/collections.ts";
import { comparisonRoutes } from "./routes/comparisons.ts";
import { datasetUploadRoute } from "./routes/dataset-upload.ts";
import { datasetRoutes } from "./routes/datasets.ts";
import { evalRoutes } from "./routes/evals.ts";
import { keyRoutes } from "./routes/keys.ts";
import { leaderboardRoutes } from "./routes/leaderboards.ts";
import { modelRoutes } from "./routes/models.ts";
import { monitoringRoutes } from "./routes/monitoring.ts";
import { pipelineRoutes } from "./routes/pipelines.ts";
import { promptRoutes } from "./routes/prompts.ts";
import { runEventRoutes } from "./routes/run-events.ts";
import { runRoutes } from "./routes/runs.ts";
import { storedChatRoutes } from "./routes/stored-chats.ts";
import { trainingRoutes } from "./routes/training.ts";
import { webPageRoutes } from "./routes/web-page.ts";

const ROUTE_GROUPS = [
  monitoringRoutes,
  keyRoutes,
  datasetRoutes,
  collectionRoutes,
  promptRoutes,
  pipelineRoutes,
  runRoutes,
  runEventRoutes,
  trainingRoutes,
  analysisRoutes,
  evalRoutes,
  comparisonRoutes,
  leaderboardRoutes,
  modelRoutes,
  storedChatRoutes,
];

export async function createServer(container: Container): Promise<ApiServer> {
  const api = await baseServer(container);
  await describeApi(api);
  webPageRoutes(api);
  for (const addRoutes of ROUTE_GROUPS) addRoutes(api, container);
  // These routes replace the body parsers or the error handler, so each group gets its own Fastify scope.
  await api.register((scope: ApiServer) => datasetUploadRoute(scope, container));
  await api.register((scope: ApiServer) => openAiRoutes(scope, container));
  await tinkerApi(api, container);
  return api;
}

/** Creates a worker's server, which has only /healthz, /readyz and /metrics. */
export async function createWorkerServer(container: Container): Promise<ApiServer> {
  const api = await baseServer(container);
  monitoringRoutes(api, container);
  return api;
}

/** Creates a server with what API nodes and workers share: request ids, guards, body parsing and error handling. */
async function baseServer(container: Container): Promise<ApiServer> {
  const { server, limits } = container.get(TOKENS.config);
  const loggerInstance: FastifyBaseLogger = container.get(TOKENS.logger);
  const api = fastify({
    loggerInstance,
    trustProxy: server.trusted_proxies.length > 0 && server.trusted_proxies,
    bodyLimit: limits.json_bytes,
    // An event stream may stay open for hours, so closing cannot wait for it.
    forceCloseConnections: true,
    // The limit must fit the longest dataset name together with its version.
    routerOptions: { maxParamLength: 200 },
    genReqId: requestIdOf,
    // Framework errors, such as a malformed URL, happen before any hook has set the request id header.
    frameworkErrors: (error, request, reply) => {
      setRequestIdHeader(reply);
      sendProblem(error, request, reply);
    },
  }).withTypeProvider<ZodTypeProvider>();

  api.addHook("onRequest", async (_, reply) => setRequestIdHeader(reply));
  api.addHook("onRequest", admissionHook(api.server));
  await addGuards(api, container);
  // Every body is parsed as JSON whatever its content type, because curl labels a body as a form by default.
  api.removeAllContentTypeParsers();
  api.addContentTypeParser("*", { parseAs: "string" }, async (_: unknown, text: string) =>
    parseJsonBody(text, limits.nesting),
  );
  api.addHook("onSend", async (request, reply) => {
    if (reply.statusCode !== 413) return;
    // After a 413 Fastify would disconnect, and a client still sending would see a broken pipe, not the error.
    reply.removeHeader("connection");
    request.raw.resume();
  });
  api.setValidatorCompiler<z.ZodType>(({ schema }) => (data) => ({ value: validate(schema, data, "invalid_request") }));
  // TypeScript has already checked the responses. Parsing them with zod could only drop a user's oddly named column.
  api.setSerializerCompiler(() => JSON.stringify);
  api.setErrorHandler(sendProblem);
  api.setNotFoundHandler(({ method, url }) => {
    throw new TunesmithError("not_found", `There is no route ${method} ${url}. See /docs.`);
  });
  return api;
}

const REQUEST_ID_HEADER = "x-request-id";
/** Accepts UUIDs and proxies' trace ids as request ids, but no text that could forge part of a log line. */
const SAFE_REQUEST_ID = /^[\w.:=+/-]{1,128}$/;

function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers[REQUEST_ID_HEADER];
  return typeof given === "string" && SAFE_REQUEST_ID.test(given) ? given : randomUUID();
}

/** Sets the header on Node's raw response, so that routes which bypass Fastify's reply send it too. */
function setRequestIdHeader(reply: FastifyReply): void {
  reply.raw.setHeader(REQUEST_ID_HEADER, reply.request.id);
}
