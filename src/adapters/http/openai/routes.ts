import type { Container } from "inversify";
import { z } from "zod";
import { ModelCatalogue } from "../../../app/models/catalogue.ts";
import { Embeddings } from "../../../app/models/embeddings.ts";
import { ChatCompletionService, type ServedChatOptions } from "../../../app/serving/chat-completions.ts";
import { StoredChats } from "../../../app/serving/stored-chats.ts";
import { TextCompletionService } from "../../../app/serving/text-completions.ts";
import { modelDetailsSchema, modelInfoSchema } from "../../../domain/models/model-info.ts";
import { type ApiServer, hangUpSignal, pageSchema, taggedRoute } from "../api.ts";
import { type ChatCompletion, ChunkStream, completionSchema, newCompletionHeader, toCompletion } from "./completion.ts";
import { embeddingRoutes } from "./embeddings.ts";
import { sendOpenAiError } from "./errors.ts";
import { completionRequestSchema, toServedChat } from "./request.ts";
import { responseRoutes } from "./responses/routes.ts";
import { metadataOf, storedCompletionRoutes, toStoredChat } from "./stored-completions.ts";
import { textCompletionRoutes } from "./text-completions.ts";

const route = taggedRoute("openai");

/** Adds the OpenAI-compatible routes. They need their own Fastify scope, because their errors use OpenAI's format. */
export async function openAiRoutes(api: ApiServer, container: Container): Promise<void> {
  const completions = container.get(ChatCompletionService);
  const catalogue = container.get(ModelCatalogue);
  const storedChats = container.get(StoredChats);
  api.setErrorHandler(sendOpenAiError);
  embeddingRoutes(api, container.get(Embeddings));
  textCompletionRoutes(api, container.get(TextCompletionService));
  responseRoutes(api, container);
  storedCompletionRoutes(api, storedChats);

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
    async ({ body, caller }, reply) => {
      const [chat, header, signal] = [toServedChat(body), newCompletionHeader(body.model), hangUpSignal(reply)];
      const metadata = body.store ? metadataOf(body) : {};
      async function complete(onDelta?: ServedChatOptions["onDelta"]): Promise<ChatCompletion> {
        const completion = toCompletion(header, await completions.chat(chat, { signal, onDelta }));
        if (body.store) await storedChats.add(toStoredChat(chat, completion, metadata), caller);
        return completion;
      }
      if (!body.stream) return complete();

      const stream = new ChunkStream(reply, header, body.stream_options?.include_usage === true);
      await complete((delta, choice) => stream.delta(delta, choice)).then(
        (completion) => stream.finish(completion),
        (error) => stream.fail(error),
      );
      return reply;
    },
  );
}
