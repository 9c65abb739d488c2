import { STATUS_CODES } from "node:http";
import { createRequire } from "node:module";
import swagger from "@fastify/swagger";
import swaggerUi from "@fastify/swagger-ui";
import { jsonSchemaTransform, jsonSchemaTransformObject } from "fastify-type-provider-zod";
import { z } from "zod";
import { ACCESS_NAMES } from "../../domain/operations/access/api-key.ts";
import type { ApiServer } from "./api.ts";
import { keysAllowed } from "./guards/route-access.ts";
import { openAiErrorSchema } from "./openai/errors.ts";
import { problemSchema } from "./problems.ts";

const { version, description } = createRequire(import.meta.url)("../../../package.json");

interface OpenApiOperation {
  readonly tags?: readonly string[];
  readonly responses: Readonly<Record<string, { readonly content?: object }>>;
}
type OpenApiPaths = Record<string, Record<string, OpenApiOperation>>;
type SwaggerOutput = { readonly paths: OpenApiPaths; readonly components: { readonly schemas: object } };

const SECURITY_SCHEMES = {
  key: {
    type: "http",
    scheme: "bearer",
    description:
      "From `tunesmith keys create`, or TUNESMITH_API_KEY. A server on loopback that has no key asks for none",
  },
  header: { type: "apiKey", in: "header", name: "X-API-Key", description: "The same keys, as Tinker's SDK sends them" },
} as const;

const RETRY_AFTER = { "Retry-After": { description: "Seconds to wait", required: true, schema: { type: "integer" } } };

const GUARD_RESPONSES = {
  401: { description: "The key is missing, wrong or revoked" },
  403: { description: "The key is read-only or chat-only, or the Host or the Origin is foreign" },
  429: { description: "Over a rate limit, or the queue of runs is full", headers: RETRY_AFTER },
};

const ERROR_RESPONSES = {
  "4XX": { description: "The request cannot be met, and its `code` says why" },
  "5XX": { description: "The server, its storage or a provider failed" },
};

/** Request bodies that are not JSON, which the routes' zod schemas cannot describe. */
const NON_JSON_BODIES: Record<string, object> = {
  "POST /v1/datasets": {
    requestBody: {
      required: true,
      content: {
        "application/octet-stream": { schema: { type: "string", format: "binary" } },
        "multipart/form-data": {
          schema: { type: "object", required: ["file"], properties: { file: { type: "string", format: "binary" } } },
        },
      },
    },
  },
};

const EVENT_STREAMS = [
  "POST /v1/completions",
  "POST /v1/chat/completions",
  "POST /v1/responses",
  "GET /v1/runs/:id/events",
];

/** Serves /docs and /openapi.json. The document covers the routes that are added after this call. */
export async function describeApi(api: ApiServer): Promise<void> {
  await api.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "tunesmith", version, description },
      components: { securitySchemes: SECURITY_SCHEMES },
    },
    transform: jsonSchemaTransform,
    transformObject: (generated) => {
      // This transform adds the named zod schemas to `components`.
      const document = jsonSchemaTransformObject(generated) as SwaggerOutput;
      const errors = { Problem: jsonSchemaOf(problemSchema), OpenAiError: jsonSchemaOf(openAiErrorSchema) };
      const components = { ...document.components, schemas: { ...document.components.schemas, ...errors } };
      return { ...document, components, paths: completePaths(document.paths) };
    },
  });
  await api.register(swaggerUi, { routePrefix: "/docs" });
  api.get("/openapi.json", { schema: { hide: true } }, () => api.swagger());
}

function completePaths(paths: OpenApiPaths): Record<string, object> {
  const entries = Object.entries(paths).map(([path, operations]) => {
    const each = Object.entries(operations).map(([method, operation]) => [
      method,
      completeOperation(method.toUpperCase(), path.replace(/\{(\w+)\}/g, ":$1"), operation),
    ]);
    return [path, Object.fromEntries(each)];
  });
  return Object.fromEntries(entries);
}

/** Adds an operation's security and error responses, from the same access table that the API key guard uses. */
function completeOperation(method: string, pattern: string, operation: OpenApiOperation): object {
  const allowed = keysAllowed(method, pattern);
  const isOpen = allowed === "no key needed";
  const content = operation.tags?.includes("openai")
    ? { "application/json": { schema: { $ref: "#/components/schemas/OpenAiError" } } }
    : { "application/problem+json": { schema: { $ref: "#/components/schemas/Problem" } } };
  const declared = Object.keys(operation.responses).filter((status) => Number(status) >= 400);
  const errors = {
    ...Object.fromEntries(declared.map((status) => [status, { description: STATUS_CODES[status] }])),
    ...(!isOpen && GUARD_RESPONSES),
    ...ERROR_RESPONSES,
  };
  const described = Object.entries(errors).map(([status, response]) => [status, { ...response, content }]);
  const ok = operation.responses[200];
  const streamed = EVENT_STREAMS.includes(`${method} ${pattern}`) && {
    200: { ...ok, content: { ...ok?.content, "text/event-stream": {} } },
  };
  return {
    ...operation,
    ...NON_JSON_BODIES[`${method} ${pattern}`],
    description: isOpen ? "Needs no key." : `Needs a ${allowed.map((each) => ACCESS_NAMES[each]).join(" or ")} key.`,
    security: isOpen ? [] : Object.keys(SECURITY_SCHEMES).map((scheme) => ({ [scheme]: [] })),
    responses: { ...operation.responses, ...streamed, ...Object.fromEntries(described) },
  };
}

function jsonSchemaOf(schema: z.ZodType): object {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}
