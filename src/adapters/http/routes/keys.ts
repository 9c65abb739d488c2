import type { Container } from "inversify";
import { ApiKeys } from "../../../app/operations/access/api-keys.ts";
import {
  apiKeySchema,
  callerSchema,
  createdKeySchema,
  keyRequestSchema,
} from "../../../domain/operations/access/api-key.ts";
import { type ApiServer, idParams, listOf, taggedRoute } from "../api.ts";

const route = taggedRoute("keys");

export function keyRoutes(api: ApiServer, container: Container): void {
  const keys = container.get(ApiKeys);

  api.post(
    "/v1/keys",
    route("Make an API key", { body: keyRequestSchema, response: { 201: createdKeySchema } }),
    async ({ body }, reply) => {
      const created = await keys.create(body);
      return reply.status(201).header("cache-control", "no-store").send(created);
    },
  );

  api.get(
    "/v1/keys",
    route("List the stored keys, newest first, the revoked ones too", listOf(apiKeySchema)),
    ({ query }) => keys.list(query),
  );

  api.get(
    "/v1/keys/current",
    route("Say what this request's key may do", { response: { 200: callerSchema } }),
    ({ caller }) => caller,
  );

  api.post(
    "/v1/keys/:id/revoke",
    route("Revoke a key for good", { params: idParams, response: { 200: apiKeySchema } }),
    ({ params }) => keys.revoke(params.id),
  );
}
