import { z } from "zod";
import { type Message, type ToolCall, textOf, thinkingOf, withThinking } from "../../../../domain/chat/message.ts";
import { isRecord } from "../../../../domain/collections.ts";
import { TunesmithError } from "../../../../domain/errors.ts";

const textPartSchema = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.enum(["input_text", "output_text"]), text: z.string() }),
    z.object({ type: z.literal("refusal"), refusal: z.string() }),
  ],
  "only text is supported, as input_text or output_text. Images, audio and files are not.",
);

const contentSchema = z
  .union([z.string(), z.array(textPartSchema)], "expected text, or a list of text parts.")
  .transform((content) =>
    typeof content === "string" ? content : content.map((part) => ("text" in part ? part.text : part.refusal)).join(""),
  );

const reasoningPartsSchema = z.array(z.object({ text: z.string() })).nullish();

/** An item without a type is a message. */
export const inputItemSchema = z.preprocess(
  (item) => (isRecord(item) ? { ...item, type: item.type ?? ("role" in item ? "message" : "item_reference") } : item),
  z.discriminatedUnion(
    "type",
    [
      z.object({
        type: z.literal("message"),
        role: z.enum(["system", "developer", "user", "assistant"]),
        content: contentSchema,
      }),
      z.object({
        type: z.literal("function_call"),
        call_id: z.string().min(1),
        name: z.string().min(1),
        arguments: z.string(),
      }),
      z.object({ type: z.literal("function_call_output"), call_id: z.string().min(1), output: contentSchema }),
      z.object({ type: z.literal("reasoning"), summary: reasoningPartsSchema, content: reasoningPartsSchema }),
    ],
    {
      error: ({ input }) =>
        isRecord(input) && input.type === "item_reference"
          ? "an item cannot be given by its id. Send the whole item, as most clients do when `store` is false."
          : "expected an item of type message, function_call, function_call_output or reasoning.",
    },
  ),
);
type InputItem = z.infer<typeof inputItemSchema>;

/** Turns items into a chat, in which the items of one assistant's turn are one message. */
export function toMessages(items: readonly InputItem[]): Message[] {
  const messages: Message[] = [];
  const openCalls = new Map<string, string>();
  let turn: { thinking: string[]; texts: string[]; calls: ToolCall[] } = { thinking: [], texts: [], calls: [] };
  const endTurn = (): void => {
    const { thinking, texts, calls } = turn;
    turn = { thinking: [], texts: [], calls: [] };
    // A reply that was cut off while it reasoned has nothing to show, and providers refuse an empty message.
    if (texts.length === 0 && calls.length === 0) return;
    const content = withThinking(thinking.join("\n\n"), texts.join("\n\n"));
    messages.push({ role: "assistant", content, ...(calls.length > 0 && { tool_calls: calls }) });
  };

  for (const item of items) {
    if (item.type === "reasoning") {
      for (const { text } of (item.content?.length ? item.content : item.summary) ?? []) turn.thinking.push(text);
    } else if (item.type === "function_call") {
      turn.calls.push({ type: "function", id: item.call_id, function: { name: item.name, arguments: item.arguments } });
      openCalls.set(item.call_id, item.name);
    } else if (item.type === "function_call_output") {
      const name = openCalls.get(item.call_id);
      if (!openCalls.delete(item.call_id)) {
        const advice = "Send the call before it, or continue a stored response with previous_response_id.";
        throw inputError(`the function_call_output for "${item.call_id}" answers no open function_call. ${advice}`);
      }
      endTurn();
      messages.push({ role: "tool", content: item.output, tool_call_id: item.call_id, name });
    } else if (item.role === "assistant") {
      if (item.content) turn.texts.push(item.content);
    } else {
      endTurn();
      messages.push({ role: item.role === "user" ? "user" : "system", content: item.content });
    }
  }
  endTurn();
  if (messages.length === 0) throw inputError("there is no message to answer. Add one.");
  const [unanswered] = openCalls.keys();
  if (unanswered) throw inputError(`the function_call "${unanswered}" has no function_call_output. Add one after it.`);
  return messages;
}

function inputError(message: string): TunesmithError {
  return new TunesmithError("invalid_request", `input: ${message}`, { faults: [{ where: "input", message }] });
}

/** The opposite of `toMessages`, for a stored chat. */
export function toInputItems(messages: readonly Message[]): InputItem[] {
  return messages.flatMap((message): InputItem[] => {
    const { role, tool_calls = [], tool_call_id = "" } = message;
    const [content, thinking] = [textOf(message), thinkingOf(message)];
    if (role === "tool") return [{ type: "function_call_output", call_id: tool_call_id, output: content }];
    return [
      ...(thinking ? [{ type: "reasoning" as const, content: [{ text: thinking }] }] : []),
      ...(content || role !== "assistant" ? [{ type: "message" as const, role, content }] : []),
      ...tool_calls.map((call) => ({ type: "function_call" as const, call_id: call.id ?? "", ...call.function })),
    ];
  });
}

export const listedItemSchema = z.looseObject({ id: z.string(), type: z.string() });

/** An item as OpenAI lists it: with an id, and with its text in typed parts. */
export function toListedItem(item: InputItem, id: string): z.infer<typeof listedItemSchema> {
  const listed = { id, status: "completed", ...item };
  if (item.type === "reasoning") {
    return { ...listed, summary: [], content: item.content?.map(({ text }) => ({ type: "reasoning_text", text })) };
  }
  if (item.type !== "message") return listed;
  const kind = item.role === "assistant" ? { type: "output_text", annotations: [] } : { type: "input_text" };
  return { ...listed, content: [{ ...kind, text: item.content }] };
}
