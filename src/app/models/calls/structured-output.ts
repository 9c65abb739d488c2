import type { Message, Tool, ToolCall } from "../../../domain/chat/message.ts";
import { argumentsSchema, callableTools, forcesCall } from "../../../domain/chat/tool-choice.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { replayDeltas } from "../../../ports/chat-deltas.ts";
import type { ChatCallControls, ChatReply, ChatRequest } from "../../../ports/chat-model.ts";
import type { ProcessOffloader } from "../../process-pool/offloader.ts";
import { type Middleware, watchDeltas } from "./call.ts";

/** Why a reply cannot be used. */
interface Misfit {
  readonly fault: string;
  /** The part of the request that it does not fit. */
  readonly against: string;
  /** What the model is asked to write instead. */
  readonly wanted: string;
}

/**
 * Checks a reply against the request's JSON schema and its choice of tools, and asks the model to repair one that does
 * not fit. Refusals pass unchecked. A reply that cannot be repaired fails with `invalid_data`.
 */
export function structuredOutput(
  name: string,
  repairs: number,
  offloader: ProcessOffloader,
): Middleware<ChatRequest, ChatReply> {
  async function check(request: ChatRequest, reply: ChatReply, signal?: AbortSignal): Promise<ChatReply | Misfit> {
    const { schema } = request;
    if (reply.finishReason === "refusal" || (reply.finishReason === "length" && request.allowsCutOff)) return reply;
    const toolCalls = hasOneCall(request) ? reply.toolCalls.slice(0, 1) : reply.toolCalls;
    const misfit = await checkCalls(request, toolCalls, offloader, signal);
    if (misfit || !schema || toolCalls.length > 0) return misfit ?? { ...reply, toolCalls };
    const checked = await offloader.checkJson(schema, reply.text, signal);
    if ("json" in checked) return { ...reply, ...checked };
    const wanted = `only JSON that fits this schema:\n${JSON.stringify(schema)}`;
    return { fault: checked.fault, against: "the JSON schema", wanted };
  }

  return async (next, request, options) => {
    const { schema, toolChoice } = request;
    if (!schema && !toolChoice) return next(request, options);
    if (schema) await offloader.checkSchema(schema);
    for (const tool of checkedTools(request)) await offloader.checkSchema(argumentsSchema(tool));

    // Text that the caller has seen cannot be repaired, so a reply that has a set form is not streamed.
    const isHeldBack = schema !== undefined || forcesCall(toolChoice);
    let hasStreamed = false;
    const controls: ChatCallControls = isHeldBack
      ? { signal: options.signal }
      : watchDeltas(options, () => {
          hasStreamed = true;
        });

    let asked = request;
    let reply: ChatReply | undefined;
    for (let repair = 0; ; repair++) {
      reply = withTotals(reply, await next(asked, controls));
      const checked = await check(request, reply, options.signal);
      if (!("fault" in checked)) {
        if (isHeldBack) replayDeltas(checked, options);
        return checked;
      }
      if (reply.finishReason === "length") {
        throw new TunesmithError("invalid_data", `${name} was cut off before it finished its JSON. Raise max_tokens.`);
      }
      if (repair === repairs || hasStreamed) {
        const message = `The reply of ${name} does not fit ${checked.against}, after ${repair} repairs: ${checked.fault}.`;
        throw new TunesmithError("invalid_data", message);
      }
      const messages = [...request.messages, ...correction(reply, checked)];
      // A server that has ignored a choice of "none" is not shown the tools again.
      asked = { ...request, messages, ...(toolChoice === "none" && { tools: undefined }) };
    }
  };
}

function hasOneCall({ toolChoice, parallelToolCalls }: ChatRequest): boolean {
  return parallelToolCalls === false || typeof toolChoice === "object";
}

/** The tools whose calls must fit their parameters. */
function checkedTools({ tools, toolChoice }: ChatRequest): readonly Tool[] {
  return callableTools(tools, toolChoice).filter((tool) => tool.function.strict || forcesCall(toolChoice));
}

async function checkCalls(
  request: ChatRequest,
  calls: readonly ToolCall[],
  offloader: ProcessOffloader,
  signal: AbortSignal | undefined,
): Promise<Misfit | undefined> {
  const { tools, toolChoice } = request;
  if (!toolChoice) return undefined;
  const names = callableTools(tools, toolChoice).map((tool) => tool.function.name);
  const stray = calls.find((call) => !names.includes(call.function.name));
  if (toolChoice !== "auto" && (stray || (forcesCall(toolChoice) && calls.length === 0))) {
    const wanted = toolChoice === "none" ? "text, and no tool call." : `a call of the tool ${names.join(" or ")}.`;
    return { fault: `it calls ${stray?.function.name ?? "no tool"}`, against: "tool_choice", wanted };
  }
  for (const { function: called } of calls) {
    const tool = checkedTools(request).find((each) => each.function.name === called.name);
    const checked = tool && (await offloader.checkJson(argumentsSchema(tool), called.arguments, signal));
    if (!checked || "json" in checked) continue;
    const wanted = `a call of ${called.name} whose arguments fit its parameters.`;
    return { fault: checked.fault, against: `the parameters of ${called.name}`, wanted };
  }
  return undefined;
}

function correction({ text, toolCalls }: ChatReply, { fault, wanted }: Misfit): Message[] {
  // The calls are quoted as text, because providers refuse a call that no result follows.
  const said = [text.trim(), ...toolCalls.map(({ function: call }) => `${call.name}(${call.arguments})`)];
  return [
    // Some providers refuse an empty message.
    { role: "assistant", content: said.join("\n").trim() || "(nothing)" },
    { role: "user", content: `That reply cannot be used: ${fault}. Answer again with ${wanted}` },
  ];
}

/** Returns the later reply, with the usage, cost and latency of both replies added up. */
function withTotals(earlier: ChatReply | undefined, later: ChatReply): ChatReply {
  if (!earlier) return later;
  const [a, b] = [earlier.usage, later.usage];
  return {
    ...later,
    usage: a && b && { inputTokens: a.inputTokens + b.inputTokens, outputTokens: a.outputTokens + b.outputTokens },
    cost: earlier.cost === null || later.cost === null ? null : earlier.cost + later.cost,
    latencyMs: earlier.latencyMs + later.latencyMs,
  };
}
