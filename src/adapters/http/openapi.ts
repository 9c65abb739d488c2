import { STATUS_CODES } from "node:http";
import { createRequire } from "node:module";
import swagger from "@fastify/swagger";
import swaggerUi from "@fastify/swagger-ui";
import { jsonSchemaTransform, jsonSchemaTransformObject } from "fastify-type-provider-zod";
import { z } from "zod";
import type { Api } from "./api.ts";
import { accessNeeded } from "./guards/policy.ts";
import { openAiErrorSchema } from "./openai/errors.ts";
import { problemSchema } from "./problems.ts";

const { version, description } = createRequire(import.meta.url)("../../../package.json");

interface Operation {
  readonly tags?: readonly string[];
  readonly responses: Readonly<Record<string, { readonly content?: object }>>;
}
type Paths = Record<string, Record<string, Operation>>;
type Document = { readonly paths: Paths; readonly components: { readonly schemas: object } };

const SECURITY_SCHEMES = {
  key: {
    type: "http",
    scheme: "bearer",
    description:
      "From `tunesmith keys create`, or TUNESMITH_API_KEY. A server on loopback that has no key asks for none",
  },
  header: { type: "apiKey", in: "header", name: "X-API-Key", description: "The same keys, as Tinker's SDK sends them" },
} as const;

const WHO_MAY_CALL = { none: "Needs no key.", read: "A read-only key will do.", full: "Needs a full key." };

const RETRY_AFTER = { "Retry-After": { description: "Seconds to wait", required: true, schema: { type: "integer" } } };

const REFUSALS = {
  401: { description: "The key is missing, wrong or revoked" },
  403: { description: "The key is read-only, or the Host or the Origin is foreign" },
  429: { description: "Over a rate limit, or the queue of runs is full", headers: RETRY_AFTER },
};

const FAILURES = {
  "4XX": { description: "The request cannot be met, and its `code` says why" },
  "5XX": { description: "The server, its storage or a provider failed" },
};

/** What the routes' schemas cannot say, since they are for JSON. */
const OTHER_MEDIA: Record<string, object> = {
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

const EVENT_STREAMS = ["POST /v1/chat/completions", "GET /v1/runs/:id/events"];

/** Serves /docs and /openapi.json, and gathers the document from the routes that are added after it. */
export async function describeApi(api: Api): Promise<void> {
  await api.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "tunesmith", version, description },
      components: { securitySchemes: SECURITY_SCHEMES },
    },
    transform: jsonSchemaTransform,
    transformObject: (made) => {
      // It adds the schemas that have a name of their own.
      const document = jsonSchemaTransformObject(made) as Document;
      const errors = { Problem: jsonSchemaOf(problemSchema), OpenAiError: jsonSchemaOf(openAiErrorSchema) };
      const components = { ...document.components, schemas: { ...document.components.schemas, ...errors } };
      return { ...document, components, paths: completed(document.paths) };
    },
  });
  await api.register(swaggerUi, { routePrefix: "/docs" });
  api.get("/openapi.json", { schema: { hide: true } }, () => api.swagger());
}

function completed(paths: Paths): Record<string, object> {
  const entries = Object.entries(paths).map(([path, operations]) => {
    const each = Object.entries(operations).map(([method, operation]) => [
      method,
      withGuards(method.toUpperCase(), path.replace(/\{(\w+)\}/g, ":$1"), operation),
    ]);
    return [path, Object.fromEntries(each)];
  });
  return Object.fromEntries(entries);
}

/** From the table that the guard itself reads, so that the two cannot differ. */
function withGuards(method: string, pattern: string, operation: Operation): object {
  const needed = accessNeeded(method, pattern);
  const content = operation.tags?.includes("openai")
    ? { "application/json": { schema: { $ref: "#/components/schemas/OpenAiError" } } }
    : { "application/problem+json": { schema: { $ref: "#/components/schemas/Problem" } } };
  const declared = Object.keys(operation.responses).filter((status) => Number(status) >= 400);
  const errors = {
    ...Object.fromEntries(declared.map((status) => [status, { description: STATUS_CODES[status] }])),
    ...(needed !== "none" && REFUSALS),
    ...FAILURES,
  };
  const described = Object.entries(errors).map(([status, response]) => [status, { ...response, content }]);
  const ok = operation.responses[200];
  const streamed = EVENT_STREAMS.includes(`${method} ${pattern}`) && {
    200: { ...ok, content: { ...ok?.content, "text/event-stream": {} } },
  };
  return {
    ...operation,
    ...OTHER_MEDIA[`${method} ${pattern}`],
    description: WHO_MAY_CALL[needed],
    security: needed === "none" ? [] : Object.keys(SECURITY_SCHEMES).map((scheme) => ({ [scheme]: [] })),
    responses: { ...operation.responses, ...streamed, ...Object.fromEntries(described) },
  };
}

function jsonSchemaOf(schema: z.ZodType): object {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}
