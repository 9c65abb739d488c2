import type { Container } from "inversify";
import { z } from "zod";
import { Prompts } from "../../../app/models/prompts.ts";
import {
  pinnedPromptSchema,
  promptDiffSchema,
  promptListingSchema,
  promptNameSchema,
  promptRefSchema,
  promptVersionSchema,
  releaseRequestSchema,
  releaseSchema,
} from "../../../domain/models/prompts.ts";
import { type ApiServer, pageSchema, taggedRoute } from "../api.ts";

const route = taggedRoute("prompts");
const params = z.object({ name: promptNameSchema });

export function promptRoutes(api: ApiServer, container: Container): void {
  const prompts = container.get(Prompts);

  api.get(
    "/v1/prompts",
    route("List the prompts and their releases", { response: { 200: pageSchema(promptListingSchema) } }),
    async () => ({ data: await prompts.list(), next_cursor: null }),
  );

  api.get(
    "/v1/prompts/build",
    route("Build the working version of every prompt, or of one", {
      querystring: z.strictObject({ name: promptNameSchema.optional() }),
      response: { 200: pageSchema(pinnedPromptSchema) },
    }),
    async ({ query }) => ({ data: await prompts.build(query.name), next_cursor: null }),
  );

  api.get(
    "/v1/prompts/diff",
    route("Compare any two versions or variants", {
      querystring: z.strictObject({ from: promptRefSchema, to: promptRefSchema }),
      response: { 200: promptDiffSchema },
    }),
    ({ query }) => prompts.diff(query.from, query.to),
  );

  api.get(
    "/v1/prompts/:ref",
    route("Get the text of NAME@VERSION", {
      params: z.object({ ref: promptRefSchema }),
      response: { 200: pinnedPromptSchema },
    }),
    ({ params }) => prompts.get(params.ref),
  );

  api.post(
    "/v1/prompts/:name/releases",
    route("Freeze the working version, with all its variants", {
      params,
      body: releaseRequestSchema,
      response: { 201: releaseSchema },
    }),
    async ({ params, body }, reply) => reply.status(201).send(await prompts.release(params.name, body)),
  );

  api.post(
    "/v1/prompts/:name/promote",
    route("Move the alias to a release", {
      params,
      body: z.strictObject({ version: promptVersionSchema }),
      response: { 200: releaseSchema },
    }),
    ({ params, body }) => prompts.promote(params.name, body.version),
  );

  api.post(
    "/v1/prompts/:name/rollback",
    route("Undo the alias's last move", { params, response: { 200: releaseSchema } }),
    ({ params }) => prompts.rollback(params.name),
  );
}
