import type { Message } from "../../../domain/chat/message.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { JsonSchema } from "../../../domain/offloading.ts";
import type { ChatReply, ChatRequest } from "../../../ports/chat-model.ts";
import type { ProcessOffloader } from "../../process-pool/offloader.ts";
import { type Middleware, replayDeltas } from "./call.ts";

/**
 * Checks a reply against the request's JSON schema, and asks the model to repair one that does not fit. Tool calls and
 * refusals pass unchecked. A reply that cannot be repaired fails with `invalid_data`.
 */
export function structuredOutput(
  name: string,
  repairs: number,
  offloader: ProcessOffloader,
): Middleware<ChatRequest, ChatReply> {
  return async (next, request, options) => {
    const { schema } = request;
    if (!schema) return next(request, options);
    await offloader.checkSchema(schema);
    const finish = (reply: ChatReply): ChatReply => {
      replayDeltas(reply, options);
      return reply;
    };

    let { messages } = request;
    let reply: ChatReply | undefined;
    for (let repair = 0; ; repair++) {
      // The reply is not streamed, because text that the caller has already seen cannot be repaired.
      reply = withTotals(reply, await next({ ...request, messages }, { signal: options.signal }));
      if (reply.finishReason === "refusal" || reply.toolCalls.length > 0) return finish(reply);
      const checked = await offloader.checkJson(schema, reply.text, options.signal);
      if ("json" in checked) return finish({ ...reply, ...checked });
      if (reply.finishReason === "length") {
        throw new TunesmithError("invalid_data", `${name} was cut off before it finished its JSON. Raise max_tokens.`);
      }
      if (repair === repairs) {
        const message = `The reply of ${name} does not fit the JSON schema, after ${repairs} repairs: ${checked.fault}.`;
        throw new TunesmithError("invalid_data", message);
      }
      messages = [...request.messages, ...correction(reply.text, checked.fault, schema)];
    }
  };
}

function correction(text: string, fault: string, schema: JsonSchema): Message[] {
  return [
    // Some providers refuse an empty message.
    { role: "assistant", content: text.trim() || "(nothing)" },
    {
      role: "user",
      content: `That reply cannot be used: ${fault}. Answer again with only JSON that fits this schema:\n${JSON.stringify(schema)}`,
    },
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
