import type { Container } from "inversify";
import { z } from "zod";
import { ChatCompletionService } from "../../../../app/serving/chat-completions.ts";
import { StoredChats } from "../../../../app/serving/stored-chats.ts";
import { TOKENS } from "../../../../app/tokens.ts";
import type { Message } from "../../../../domain/chat/message.ts";
import { orUndefined, TunesmithError } from "../../../../domain/errors.ts";
import type { ApiCaller } from "../../../../domain/operations/access/api-key.ts";
import { promptOf } from "../../../../domain/serving/stored-chat.ts";
import { type ApiServer, hangUpSignal, idParams, taggedRoute } from "../../api.ts";
import { type ChatCompletion, newCompletionHeader, toCompletion } from "../completion.ts";
import { listQuerySchema, listSchema, pageOfItems } from "../lists.ts";
import { toServedChat } from "../request.ts";
import { toStoredChat } from "../stored-completions.ts";
import { listedItemSchema, toInputItems, toListedItem, toMessages } from "./input-items.ts";
import { OutputBuilder } from "./output-builder.ts";
import { type ResponseRequest, responseRequestSchema, toCompletionRequest } from "./request.ts";
import { finishedResponse, type ModelResponse, responseSchema, startedResponse } from "./response.ts";
import { ResponseStream } from "./stream.ts";

const route = taggedRoute("openai");
const API = "responses";

const deletedSchema = z.object({ id: z.string(), object: z.literal("response.deleted"), deleted: z.boolean() });
const retrieveQuerySchema = z.object({
  stream: z.literal("false", "a stored response cannot be streamed again. Leave this out.").optional(),
});

/** Adds OpenAI's Responses API. A response is a chat completion with one choice, in another shape. */
export function responseRoutes(api: ApiServer, container: Container): void {
  const completions = container.get(ChatCompletionService);
  const chats = container.get(StoredChats);
  const { limits } = container.get(TOKENS.config);

  /** The request's chat, after that of any response that it continues. Instructions are not carried over. */
  async function messagesOf(
    { input, previous_response_id: id }: ResponseRequest,
    caller: ApiCaller,
  ): Promise<Message[]> {
    const items = typeof input === "string" ? [{ type: "message", role: "user", content: input } as const] : input;
    if (id == null) return toMessages(items);
    const previous = await orUndefined(chats.get({ id, api: API }, caller), "not_found");
    if (!previous) {
      throw previousResponseError(`there is no stored response "${id}". One is kept only if it has \`store: true\`.`);
    }
    const earlier = [...previous.messages, ...previous.replies.map(({ message }) => message)];
    // Without this, a chat could grow past the limit on requests by one request at a time.
    if (JSON.stringify(earlier).length > limits.json_bytes) {
      throw previousResponseError(`that chat is over limits.json_bytes (${limits.json_bytes}). Start a new one.`);
    }
    return toMessages([...toInputItems(earlier), ...items]);
  }

  api.post(
    "/v1/responses",
    route("Get a response from any model; with `stream`, as server-sent events", {
      body: responseRequestSchema,
      response: { 200: responseSchema },
    }),
    async ({ body, caller }, reply) => {
      const [header, signal] = [newCompletionHeader(body.model, "resp_"), hangUpSignal(reply)];
      const asked = { instructions: body.instructions ?? undefined, messages: await messagesOf(body, caller) };
      const chat = { ...toServedChat(toCompletionRequest(body, promptOf(asked))), allowsCutOff: true };
      const started = startedResponse(header, body);
      const stream = body.stream ? new ResponseStream(reply, started) : undefined;
      const output = new OutputBuilder(Boolean(body.reasoning?.summary), stream?.send.bind(stream));

      async function respond(): Promise<ModelResponse> {
        const replies = await completions.chat(chat, { signal, onDelta: stream && ((delta) => output.delta(delta)) });
        const completion = toCompletion(header, replies);
        const items = output.finish(completion.choices[0] as ChatCompletion["choices"][0]);
        const response = finishedResponse(started, items, completion);
        if (!body.store) return response;
        await chats.add(
          { ...toStoredChat(chat, completion, body.metadata ?? {}), ...asked, api: API, response },
          caller,
        );
        return response;
      }

      if (!stream) return respond();
      await respond().then(
        (response) => stream.finish(response),
        (error) => stream.fail(error, output.items),
      );
      return reply;
    },
  );

  api.get(
    "/v1/responses/:id",
    route("Read a stored response", {
      params: idParams,
      querystring: retrieveQuerySchema,
      response: { 200: responseSchema },
    }),
    async ({ params: { id }, caller }) => (await chats.get({ id, api: API }, caller)).response as ModelResponse,
  );

  api.get(
    "/v1/responses/:id/input_items",
    route("List the items that a stored response answered, with those of the responses that it continued", {
      params: idParams,
      querystring: listQuerySchema("desc"),
      response: { 200: listSchema(listedItemSchema) },
    }),
    async ({ params: { id }, query, caller }) => {
      const { messages } = await chats.get({ id, api: API }, caller);
      const items = toInputItems(messages).map((item, index) => toListedItem(item, `${id}-${index}`));
      return pageOfItems(items, query);
    },
  );

  api.delete(
    "/v1/responses/:id",
    route("Delete a stored response", { params: idParams, response: { 200: deletedSchema } }),
    async ({ params: { id }, caller }) => {
      await chats.delete({ id, api: API }, caller);
      return { id, object: "response.deleted" as const, deleted: true };
    },
  );

  // Clients that get a 404 from these routes, such as inspect-ai, count tokens or shorten a chat by themselves.
  api.post("/v1/responses/*", { schema: { hide: true } }, () => {
    const message = "This server does not count a request's tokens, compact a chat, or cancel a background response.";
    throw new TunesmithError("not_found", message);
  });
}

function previousResponseError(message: string): TunesmithError {
  const where = "previous_response_id";
  return new TunesmithError("invalid_request", `${where}: ${message}`, { faults: [{ where, message }] });
}
