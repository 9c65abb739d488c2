import { z } from "zod";
import type { ModelCatalogue } from "../../../app/models/catalogue.ts";
import type { Embeddings } from "../../../app/models/embeddings.ts";
import type { Serving } from "../../../app/serving/serving.ts";
import { modelDetailsSchema, modelInfoSchema } from "../../../domain/models/model-info.ts";
import { type Api, pageSchema } from "../api.ts";
import { hangUpSignal } from "../hang-up.ts";
import { ChunkStream } from "./chunk-stream.ts";
import { completionSchema, headingFor, toCompletion } from "./completion.ts";
import { embeddingRoutes } from "./embeddings.ts";
import { sendError } from "./errors.ts";
import { completionRequestSchema, toServedChat } from "./request.ts";

const tags = ["openai"];

/** Serves OpenAI's protocol. It needs a scope of its own, for that protocol's errors. */
export async function openAiRoutes(
  api: Api,
  serving: Serving,
  catalogue: ModelCatalogue,
  embeddings: Embeddings,
): Promise<void> {
  api.setErrorHandler(sendError);
  embeddingRoutes(api, embeddings);

  api.get(
    "/v1/models",
    {
      schema: {
        tags,
        summary: "List the config's models and every checkpoint, on one page",
        response: { 200: pageSchema(modelInfoSchema).extend({ object: z.literal("list") }) },
      },
    },
    async () => ({ object: "list" as const, data: await catalogue.list(), next_cursor: null }),
  );

  api.get(
    // A wildcard, because a name may hold slashes.
    "/v1/models/*",
    {
      schema: {
        tags,
        summary: "Say what a model's name means",
        params: z.object({ "*": z.string() }),
        response: { 200: modelDetailsSchema },
      },
    },
    ({ params }) => catalogue.describe(params["*"]),
  );

  api.post(
    "/v1/chat/completions",
    {
      schema: {
        tags,
        summary: "Chat with any model; with `stream`, as server-sent chunks",
        body: completionRequestSchema,
        response: { 200: completionSchema },
      },
    },
    async ({ body }, reply) => {
      const [chat, heading, signal] = [toServedChat(body), headingFor(body.model), hangUpSignal(reply)];
      if (!body.stream) return toCompletion(heading, await serving.chat(chat, { signal }));

      const stream = new ChunkStream(reply, heading, body.stream_options?.include_usage === true);
      await serving.chat(chat, { signal, onDelta: (delta, choice) => stream.delta(delta, choice) }).then(
        (replies) => stream.finish(toCompletion(heading, replies)),
        (error) => stream.fail(error),
      );
      return reply;
    },
  );
}
