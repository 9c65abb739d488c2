import { SpanKind, SpanStatusCode, type Tracer } from "@opentelemetry/api";
import { TunesmithError } from "../../../../domain/errors.ts";
import type { CallTarget } from "../call.ts";
import { aroundChat, type Middleware } from "./middleware.ts";

/** Named by OpenTelemetry's GenAI conventions. Holds no prompt, reply or error message, which may quote either. */
export function trace({ name, provider, runId }: CallTarget, tracer: Tracer): Middleware {
  return aroundChat((model, request, options) => {
    const attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": provider.name,
      "gen_ai.request.model": name,
      "gen_ai.request.max_tokens": request.generation?.max_tokens,
      "gen_ai.request.temperature": request.generation?.temperature,
      "tunesmith.run_id": runId,
    };
    return tracer.startActiveSpan(`chat ${name}`, { kind: SpanKind.CLIENT, attributes }, async (span) => {
      try {
        const reply = await model.chat(request, options);
        span.setAttributes({
          "gen_ai.response.finish_reasons": [reply.finishReason],
          "gen_ai.usage.input_tokens": reply.usage?.inputTokens,
          "gen_ai.usage.output_tokens": reply.usage?.outputTokens,
          "tunesmith.cached": reply.cached ?? false,
          "tunesmith.cost": reply.cost ?? undefined,
          "tunesmith.first_token_ms": reply.firstTokenMs,
        });
        return reply;
      } catch (error) {
        span.setAttribute("error.type", error instanceof TunesmithError ? error.code : "_OTHER");
        span.setStatus({ code: SpanStatusCode.ERROR });
        throw error;
      } finally {
        span.end();
      }
    });
  });
}
