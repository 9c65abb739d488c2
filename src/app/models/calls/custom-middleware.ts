import type { ServiceIdentifier } from "inversify";
import { isRecord } from "../../../domain/collections.ts";
import { messageOf, rethrowAs, TunesmithError } from "../../../domain/errors.ts";
import { readProviderReply } from "../../../domain/models/provider-reply.ts";
import { parseJson } from "../../../domain/text/json.ts";
import { unlessAborted } from "../../../domain/unless-aborted.ts";
import { withWholeReplyStreamed } from "../../../ports/chat-deltas.ts";
import type { ChatReply, ChatRequest } from "../../../ports/chat-model.ts";
import type { ChatMiddleware, NextChat } from "../../../ports/chat-provider.ts";
import type { CallHandler, CallTarget } from "./call.ts";

export interface NamedMiddleware {
  /** For error messages. */
  readonly name: string;
  readonly middleware: ChatMiddleware;
  /** JSON that changes when the middleware does. Only a module has it. */
  readonly version?: unknown;
}

/** The user's own middleware, outermost first. */
export const CUSTOM_MIDDLEWARE: ServiceIdentifier<readonly NamedMiddleware[]> = Symbol("CustomMiddleware");

type Chat = CallHandler<ChatRequest, ChatReply>;

export function withCustomMiddleware(send: Chat, { name, middleware }: NamedMiddleware, target: CallTarget): Chat {
  return (request, controls) =>
    withWholeReplyStreamed(controls, async (onDelta) => {
      const { signal = new AbortController().signal } = controls;
      let inner: ChatReply | undefined;
      const next: NextChat = async (changed, stream) => {
        inner = await send(changed, { ...controls, onDelta: stream?.onDelta });
        return { ...inner };
      };
      try {
        const call = { model: target.name, provider: target.provider.name, signal, onDelta };
        const given = await unlessAborted(
          Promise.resolve(middleware.chat(structuredClone(request), next, call)),
          signal,
        );
        return rethrowAs("provider_failed", `The middleware ${name} gave no valid reply`, () =>
          replyFrom(given, inner, request),
        );
      } catch (cause) {
        signal.throwIfAborted();
        if (cause instanceof TunesmithError) throw cause;
        throw new TunesmithError(
          "provider_failed",
          `A call through the middleware ${name} failed: ${messageOf(cause)}`,
          { cause },
        );
      }
    });
}

/** What the middleware leaves out of its reply keeps its value from `inner`, the reply that it got from `next`. */
function replyFrom(given: unknown, inner: ChatReply | undefined, { schema }: ChatRequest): ChatReply {
  const own = typeof given === "string" ? { text: given } : given;
  const reply = { latencyMs: 0, ...inner, ...readProviderReply(isRecord(own) ? { ...inner, ...own } : own) };
  if (reply.text === inner?.text) return reply;
  // These described the old text, and would give away what the middleware removed from it.
  return { ...reply, logprobs: undefined, json: schema && parseJson(reply.text) };
}
