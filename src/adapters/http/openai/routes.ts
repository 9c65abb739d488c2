import type { Container } from "inversify";
import { z } from "zod";
import { ModelCatalogue } from "../../../app/models/catalogue.ts";
import { Embeddings } from "../../../app/models/embeddings.ts";
import { ChatCompletionService } from "../../../app/serving/chat-completions.ts";
import { modelDetailsSchema, modelInfoSchema } from "../../../domain/models/model-info.ts";
import { type ApiServer, hangUpSignal, pageSchema, taggedRoute } from "../api.ts";
import { ChunkStream, completionSchema, newCompletionHeader, toCompletion } from "./completion.ts";
import { embeddingRoutes } from "./embeddings.ts";
import { sendOpenAiError } from "./errors.ts";
import { completionRequestSchema, toServedChat } from "./request.ts";

const route = taggedRoute("openai");

/** Adds the OpenAI-compatible routes. They need their own Fastify scope, because their errors use OpenAI's format. */
export async function openAiRoutes(api: ApiServer, container: Container): Promise<void> {
  const completions = container.get(ChatCompletionService);
  const catalogue = container.get(ModelCatalogue);
  api.setErrorHandler(sendOpenAiError);
  embeddingRoutes(api, container.get(Embeddings));

  api.get(
    "/v1/models",
    route("List the config's models and every checkpoint, on one page", {
      response: { 200: pageSchema(modelInfoSchema).extend({ object: z.literal("list") }) },
    }),
    async () => ({ object: "list" as const, data: await catalogue.list(), next_cursor: null }),
  );

  api.get(
    // The path is a wildcard because a model's name may contain slashes.
    "/v1/models/*",
    route("Describe the model that a name refers to", {
      params: z.object({ "*": z.string() }),
      response: { 200: modelDetailsSchema },
    }),
    ({ params }) => catalogue.describe(params["*"]),
  );

  api.post(
    "/v1/chat/completions",
    route("Chat with any model; with `stream`, as server-sent chunks", {
      body: completionRequestSchema,
      response: { 200: completionSchema },
    }),
    async ({ body }, reply) => {
      const [chat, header, signal] = [toServedChat(body), newCompletionHeader(body.model), hangUpSignal(reply)];
      if (!body.stream) return toCompletion(header, await completions.chat(chat, { signal }));

      const stream = new ChunkStream(reply, header, body.stream_options?.include_usage === true);
      await completions.chat(chat, { signal, onDelta: (delta, choice) => stream.delta(delta, choice) }).then(
        (replies) => stream.finish(toCompletion(header, replies)),
        (error) => stream.fail(error),
      );
      return reply;
    },
  );
}
