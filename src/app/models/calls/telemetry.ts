import { SpanKind, SpanStatusCode, type Tracer } from "@opentelemetry/api";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { CallTarget } from "./call.ts";
import { type GenericMiddleware, watchDeltas } from "./call.ts";

/**
 * Reports each call as a span that follows OpenTelemetry's GenAI conventions. A span holds no prompt and no reply, and
 * no error message, since that may quote them.
 */
export function trace({ name, provider, runId }: CallTarget, tracer: Tracer): GenericMiddleware {
  return (next, request, options, kind) => {
    const generation = kind.generation(request);
    const attributes = {
      "gen_ai.operation.name": kind.operation,
      "gen_ai.provider.name": provider.name,
      "gen_ai.request.model": name,
      "gen_ai.request.max_tokens": generation?.max_tokens,
      "gen_ai.request.temperature": generation?.temperature,
      "tunesmith.run_id": runId,
    };
    return tracer.startActiveSpan(`${kind.operation} ${name}`, { kind: SpanKind.CLIENT, attributes }, async (span) => {
      try {
        const reply = await next(request, options);
        span.setAttributes({
          "gen_ai.response.finish_reasons": reply.finishReason && [reply.finishReason],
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
  };
}

/** Measures the time to the first delta of a stream. */
export function timing(clock: Clock): GenericMiddleware {
  return async (next, request, options) => {
    const start = clock.now();
    let firstTokenMs: number | undefined;
    const watched = watchDeltas(options, () => {
      firstTokenMs ??= clock.now() - start;
    });
    const reply = await next(request, watched);
    return firstTokenMs === undefined ? reply : { ...reply, firstTokenMs };
  };
}
