import { type Message, type Tool, textOf } from "../../domain/chat/message.ts";
import type { Tokens } from "../../domain/chat/tokens.ts";
import { argumentsSchema, callableTools, forcesCall, withoutStrict } from "../../domain/chat/tool-choice.ts";
import { isRecord } from "../../domain/collections.ts";
import { orUndefined, TunesmithError } from "../../domain/errors.ts";
import type { CallFormat, ToolCallConstraint } from "../../domain/models/constraint.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import { type CallingReply, callingReply } from "../../domain/models/renderers/call-format.ts";
import type { Renderer } from "../../domain/models/renderers/renderer.ts";
import { renderPrompt } from "../../domain/models/renderers/rendering.ts";
import { replyOpening } from "../../domain/models/renderers/reply-opening.ts";
import { CALL_AS_TEXT, readingCallsAsText, withToolsAsText } from "../../domain/models/renderers/tools-as-text.ts";
import type { ChatRequest } from "../../ports/chat-model.ts";
import type { SampleRequest } from "../../ports/sampler.ts";

export type PromptedModel = Pick<LoadedChatFormat, "renderer" | "profile" | "run"> & {
  readonly contextLength?: number;
};

export interface ChatPrompt extends Pick<SampleRequest, "prompt" | "constraint" | "replyOpening"> {
  /** The renderer that reads the reply to this prompt. */
  readonly renderer: Renderer;
}

/**
 * Renders a chat for a sampler, and chooses what its reply is constrained to. With a `toolChoice`, tools are written as
 * text if the model's format has no place for them, or if a call is forced and the format's calls are not JSON.
 */
export async function chatPrompt(model: PromptedModel, request: ChatRequest): Promise<ChatPrompt> {
  const { renderer, profile, contextLength = Number.POSITIVE_INFINITY } = model;
  const { schema, toolChoice } = request;
  const isForced = forcesCall(toolChoice);
  const tools = toolChoice === "none" ? [] : (request.tools ?? []).map(withoutStrict);
  const isToldSchema = schema && !isForced && !request.constraint;
  const messages = isToldSchema ? askForJson(request.messages, schema) : request.messages;
  const render = (chat: readonly Message[], declared: readonly Tool[]) =>
    model.run(renderPrompt, chat, declared, contextLength);
  const fitting = ({ tokens, tooLong }: ReturnType<typeof renderPrompt>): Tokens => {
    if (tokens) return tokens;
    throw new TunesmithError(
      "invalid_data",
      `The prompt has ${tooLong}, which leaves no room in the model's context of ${contextLength}. Shorten it.`,
    );
  };

  function constraining(calling: CallingReply | undefined): Pick<ChatPrompt, "constraint" | "replyOpening"> {
    const calls = calling && !request.constraint && callConstraint(request, calling.format);
    if (calls) return { constraint: calls, replyOpening: calling.opening };
    // Otherwise a model that has tools is left free, because a tool call does not fit the schema.
    const constraint = request.constraint ?? (schema && tools.length === 0 ? { type: "json", schema } : undefined);
    return constraint ? { constraint, replyOpening: replyOpening(renderer, profile.tokenizer) } : {};
  }

  if (!toolChoice) return { prompt: fitting(await render(messages, tools)), renderer, ...constraining(undefined) };
  const calling = callingReply(renderer, profile.tokenizer);
  const own = isForced && !calling ? undefined : await orUndefined(render(messages, tools), "invalid_data");
  if (own) return { prompt: fitting(own), renderer, ...constraining(calling) };
  return {
    prompt: fitting(await render(withToolsAsText(messages, callableTools(tools, toolChoice)), [])),
    renderer: readingCallsAsText(renderer, profile.tokenizer),
    ...constraining({ format: CALL_AS_TEXT, opening: replyOpening(renderer, profile.tokenizer) }),
  };
}

/** Undefined if a schema leaves no room for a call, or if nothing would show where a call starts in free text. */
function callConstraint(request: ChatRequest, format: CallFormat): ToolCallConstraint | undefined {
  const { toolChoice, parallelToolCalls = true, schema } = request;
  const tools = callableTools(request.tools, toolChoice).map((tool) => {
    const given = argumentsSchema(tool);
    // An empty list of properties would let a model invent some, as it does for any object.
    const takesNone = isRecord(given.properties) && Object.keys(given.properties).length === 0;
    return { name: tool.function.name, schema: takesNone ? { additionalProperties: false, ...given } : given };
  });
  const otherwise = forcesCall(toolChoice) ? undefined : (schema ?? "text");
  if (otherwise === "text" ? !format.tag : tools.length === 0) return undefined;
  const between = parallelToolCalls && typeof toolChoice !== "object" ? format.between : undefined;
  return { type: "tool_calls", tools, format: { ...format, between }, otherwise };
}

/** Puts a JSON schema in the system message. A constraint does not tell the model what the fields mean. */
function askForJson(messages: readonly Message[], schema: object): Message[] {
  const demand = `Reply with nothing but JSON that fits this schema: ${JSON.stringify(schema)}`;
  const [first, ...rest] = messages;
  return first?.role === "system"
    ? [{ ...first, content: `${textOf(first)}\n\n${demand}` }, ...rest]
    : [{ role: "system", content: demand }, ...messages];
}
