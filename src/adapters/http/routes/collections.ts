import type { Container } from "inversify";
import { z } from "zod";
import { AddDocuments } from "../../../app/data/retrieval/add-documents.ts";
import { Collections } from "../../../app/data/retrieval/collections.ts";
import { CollectionSearch } from "../../../app/data/retrieval/retrieval.ts";
import { isRecord } from "../../../domain/collections.ts";
import {
  addDocumentsResultSchema,
  addFromDatasetSchema,
  addFromListSchema,
  collectionSchema,
  deleteDocumentsRequestSchema,
  deleteDocumentsResultSchema,
  newCollectionSchema,
} from "../../../domain/data/retrieval/collection.ts";
import { documentSchema, matchSchema } from "../../../domain/data/retrieval/document.ts";
import { filterSchema } from "../../../domain/data/retrieval/filter.ts";
import { querySchema } from "../../../domain/data/retrieval/search.ts";
import { validate } from "../../../domain/validation.ts";
import { type ApiServer, hangUpSignal, listOf, skipValidation, taggedRoute } from "../api.ts";

const route = taggedRoute("collections");
const params = z.object({ name: z.string() });

const filterParameter = z.string().transform((text, context): unknown => {
  try {
    return JSON.parse(text);
  } catch {
    context.addIssue('expected JSON, such as {"year": 2024}.');
    return z.NEVER;
  }
});

export function collectionRoutes(api: ApiServer, container: Container): void {
  const collections = container.get(Collections);
  const add = container.get(AddDocuments);
  const retrieval = container.get(CollectionSearch);

  api.post(
    "/v1/collections",
    route("Make an empty collection", { body: newCollectionSchema, response: { 201: collectionSchema } }),
    async ({ body }, reply) => reply.status(201).send(await collections.create(body, hangUpSignal(reply))),
  );

  api.get("/v1/collections", route("List collections by name", listOf(collectionSchema)), ({ query }) =>
    collections.list(query),
  );

  const oneCollection = { params, response: { 200: collectionSchema } };
  api.get("/v1/collections/:name", route("Describe a collection", oneCollection), ({ params }) =>
    collections.get(params.name),
  );
  api.delete("/v1/collections/:name", route("Drop a collection", oneCollection), ({ params }) =>
    collections.drop(params.name),
  );

  api.post(
    "/v1/collections/:name/documents",
    {
      ...route("Embed and add texts, or a dataset's column", {
        params,
        body: z.union([addFromListSchema, addFromDatasetSchema]),
        response: { 200: addDocumentsResultSchema },
      }),
      // The handler validates against just one side of the union, which gives clearer errors.
      validatorCompiler: skipValidation,
    },
    ({ params: { name }, body }, reply) =>
      isRecord(body) && "dataset" in body
        ? add.fromDataset(name, validate(addFromDatasetSchema, body, "invalid_request"), hangUpSignal(reply))
        : add.fromList(name, validate(addFromListSchema, body, "invalid_request").documents, hangUpSignal(reply)),
  );

  api.get(
    "/v1/collections/:name/documents",
    route("List documents, oldest first", {
      params,
      ...listOf(documentSchema, {
        where: filterParameter.pipe(filterSchema).optional().describe("A filter, as JSON"),
      }),
    }),
    ({ params, query: { where, ...page } }) => collections.documents(params.name, page, where),
  );

  api.post(
    "/v1/collections/:name/query",
    route("Find the documents nearest to a text", {
      params,
      body: querySchema,
      response: { 200: z.object({ data: z.array(matchSchema) }) },
    }),
    async ({ params, body: { text, ...limits } }, reply) => ({
      data: await retrieval.search({ collection: params.name, ...limits }, text, { signal: hangUpSignal(reply) }),
    }),
  );

  api.post(
    "/v1/collections/:name/delete",
    route("Delete documents by id or by filter", {
      params,
      body: deleteDocumentsRequestSchema,
      response: { 200: deleteDocumentsResultSchema },
    }),
    ({ params, body }) => collections.remove(params.name, body),
  );
}
