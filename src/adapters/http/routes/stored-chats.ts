import type { Container } from "inversify";
import { z } from "zod";
import { DeletionService } from "../../../app/operations/deletions.ts";
import { StoredChats } from "../../../app/serving/stored-chats.ts";
import { datasetSchema } from "../../../domain/data/datasets/dataset.ts";
import { datasetFromChatsSchema } from "../../../domain/data/datasets/import-export.ts";
import { chatFilterSchema, deleteChatsSchema, storedChatSchema } from "../../../domain/serving/stored-chat.ts";
import {
  type ApiServer,
  deletedSchema,
  hangUpSignal,
  idParams,
  pageQuerySchema,
  pageSchema,
  taggedRoute,
} from "../api.ts";

const route = taggedRoute("chats");

export function storedChatRoutes(api: ApiServer, container: Container): void {
  const chats = container.get(StoredChats);
  const deletions = container.get(DeletionService);

  api.get(
    "/v1/chats",
    route("List the stored chat completions and responses, newest first", {
      querystring: withMetadataParameters(pageQuerySchema.extend(chatFilterSchema.shape)),
      response: { 200: pageSchema(storedChatSchema) },
    }),
    ({ query: { limit, cursor, ...filter }, caller }) => chats.list(filter, "desc", { limit, cursor }, caller),
  );

  api.get(
    "/v1/chats/:id",
    route("Read a stored chat", { params: idParams, response: { 200: storedChatSchema } }),
    ({ params, caller }) => chats.get(params, caller),
  );

  api.delete(
    "/v1/chats/:id",
    route("Delete a stored chat", { params: idParams, response: { 204: deletedSchema } }),
    async ({ params, caller }, reply) => {
      await chats.delete(params, caller);
      return reply.status(204).send();
    },
  );

  api.post(
    "/v1/chats/delete",
    route("Delete every stored chat that matches", {
      body: deleteChatsSchema,
      response: { 200: z.object({ deleted: z.int() }) },
    }),
    async ({ body: { all: _, ...filter } }) => ({ deleted: await deletions.storedChats(filter) }),
  );

  api.post(
    "/v1/datasets/from-chats",
    route("Make a dataset of the stored chats that match. Hanging up cancels it", {
      body: datasetFromChatsSchema,
      response: { 201: datasetSchema },
    }),
    async ({ body }, reply) => reply.status(201).send(await chats.toDataset(body, hangUpSignal(reply))),
  );
}

/** Lets a query give its `metadata` as OpenAI's clients write it, with a `metadata[KEY]=VALUE` parameter for each pair. */
export function withMetadataParameters<Query extends z.ZodType>(schema: Query): z.ZodType<z.output<Query>> {
  return z.preprocess((query) => {
    const metadata: [string, unknown][] = [];
    const others: [string, unknown][] = [];
    for (const [name, value] of Object.entries(query ?? {})) {
      const key = /^metadata\[(.*)\]$/s.exec(name)?.[1];
      (key === undefined ? others : metadata).push([key ?? name, value]);
    }
    return { metadata: Object.fromEntries(metadata), ...Object.fromEntries(others) };
  }, schema);
}
