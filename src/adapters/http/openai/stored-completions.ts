import { z } from "zod";
import type { ServedChatRequest } from "../../../app/serving/chat-completions.ts";
import type { NewStoredChat, StoredChats } from "../../../app/serving/stored-chats.ts";
import { messageSchema } from "../../../domain/chat/message.ts";
import { toOpenAiMessage } from "../../../domain/serving/chat-rows.ts";
import {
  type ChatMetadata,
  chatFilterSchema,
  chatMetadataSchema,
  type StoredChat,
} from "../../../domain/serving/stored-chat.ts";
import { validate } from "../../../domain/validation.ts";
import { type ApiServer, idParams, taggedRoute } from "../api.ts";
import { withMetadataParameters } from "../routes/stored-chats.ts";
import { type ChatCompletion, completionSchema } from "./completion.ts";
import { listQuerySchema, listSchema, pageOfItems, toList } from "./lists.ts";
import type { ChatCompletionRequest } from "./request.ts";

const route = taggedRoute("openai");
const API = "chat_completions";

const storedCompletionSchema = completionSchema.extend({ metadata: z.record(z.string(), z.string()) });
const storedMessageSchema = z.looseObject({ id: z.string(), role: z.string(), content: z.string() });
const deletedSchema = z.object({ id: z.string(), object: z.literal("chat.completion.deleted"), deleted: z.boolean() });

/** Checks the metadata of a request with `store`. It is ignored in any other, because some proxies put objects there. */
export function metadataOf(body: ChatCompletionRequest): ChatMetadata {
  return validate(z.object({ metadata: chatMetadataSchema.nullish() }), body, "invalid_request").metadata ?? {};
}

/** The chat to store. Its replies are taken from the completion, so that tool calls keep the ids that the client got. */
export function toStoredChat(
  chat: ServedChatRequest,
  completion: ChatCompletion,
  metadata: ChatMetadata,
): NewStoredChat {
  const replies = completion.choices.map(({ message, finish_reason }) => ({
    message: messageSchema.parse(message),
    finish_reason: finish_reason === "content_filter" ? ("refusal" as const) : finish_reason,
  }));
  // A row that showed tools which the model was forbidden to call would teach it to ignore them.
  const tools = chat.toolChoice === "none" ? [] : (chat.tools ?? []);
  const { model, messages } = chat;
  return { id: completion.id, api: API, model, metadata, messages, tools, replies, response: completion };
}

/** Adds OpenAI's routes for the chat completions that were made with `store: true`. */
export function storedCompletionRoutes(api: ApiServer, chats: StoredChats): void {
  api.get(
    "/v1/chat/completions",
    route("List the stored chat completions", {
      querystring: withMetadataParameters(listQuerySchema("asc").extend(chatFilterSchema.shape)),
      response: { 200: listSchema(storedCompletionSchema) },
    }),
    async ({ query: { after, limit, order, ...filter }, caller }) => {
      const page = await chats.list({ ...filter, api: API }, order, { limit, cursor: after }, caller);
      return toList(page.data.map(toStoredCompletion), page.next_cursor !== null);
    },
  );

  api.get(
    "/v1/chat/completions/:id",
    route("Read a stored chat completion", { params: idParams, response: { 200: storedCompletionSchema } }),
    async ({ params: { id }, caller }) => toStoredCompletion(await chats.get({ id, api: API }, caller)),
  );

  api.get(
    "/v1/chat/completions/:id/messages",
    route("List the messages that a stored chat completion answered", {
      params: idParams,
      querystring: listQuerySchema("asc"),
      response: { 200: listSchema(storedMessageSchema) },
    }),
    async ({ params: { id }, query, caller }) => {
      const { messages } = await chats.get({ id, api: API }, caller);
      const items = messages.map((message, index) => ({ id: `${id}-${index}`, ...toOpenAiMessage(message) }));
      return pageOfItems(items, query);
    },
  );

  api.post(
    "/v1/chat/completions/:id",
    route("Replace a stored chat completion's metadata", {
      params: idParams,
      body: z.object({ metadata: chatMetadataSchema.nullable() }),
      response: { 200: storedCompletionSchema },
    }),
    async ({ params: { id }, body, caller }) =>
      toStoredCompletion(await chats.setMetadata({ id, api: API }, body.metadata ?? {}, caller)),
  );

  api.delete(
    "/v1/chat/completions/:id",
    route("Delete a stored chat completion", { params: idParams, response: { 200: deletedSchema } }),
    async ({ params: { id }, caller }) => {
      await chats.delete({ id, api: API }, caller);
      return { id, object: "chat.completion.deleted" as const, deleted: true };
    },
  );
}

function toStoredCompletion({ response, metadata }: StoredChat): z.infer<typeof storedCompletionSchema> {
  return { ...(response as ChatCompletion), metadata };
}
