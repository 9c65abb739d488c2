import { messageOf, rethrowAs, TunesmithError } from "../../domain/errors.ts";
import { ProviderError } from "../../domain/models/provider-error.ts";
import { readProviderReply } from "../../domain/models/provider-reply.ts";
import { isRetryableStatus } from "../../domain/retry.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import { withWholeReplyStreamed } from "../../ports/chat-deltas.ts";
import type { ChatCallControls, ChatModel, ChatReply, ChatRequest } from "../../ports/chat-model.ts";
import type { ChatProvider } from "../../ports/chat-provider.ts";
import type { ProviderContext } from "./context.ts";
import { redactedError } from "./failures.ts";

/** One model of a user's own provider. The provider outlives it, and is closed by whoever made it. */
export class CustomChatModel implements ChatModel {
  constructor(
    private readonly provider: ChatProvider,
    private readonly keyVariable: string | undefined,
    private readonly context: ProviderContext,
  ) {}

  async chat(request: ChatRequest, controls: ChatCallControls = {}): Promise<ChatReply> {
    const { signal = new AbortController().signal } = controls;
    signal.throwIfAborted();
    const started = performance.now();
    try {
      return await withWholeReplyStreamed(controls, async (onDelta) => {
        // The copy lets the provider change its request without changing a retry or the stored sample.
        const own = { ...structuredClone(request), model: this.context.model };
        const given = await unlessAborted(Promise.resolve(this.provider.chat(own, { signal, onDelta })), signal);
        const reply = rethrowAs("provider_failed", "its reply is not valid", () => readProviderReply(given));
        return { ...reply, latencyMs: performance.now() - started };
      });
    } catch (error) {
      signal.throwIfAborted();
      throw this.failure(error);
    }
  }

  async close(): Promise<void> {}

  private failure(error: unknown): TunesmithError {
    const { name, env } = this.context;
    const said: { status?: unknown; statusCode?: unknown; retryable?: unknown } = Object(error);
    const isRequestAtFault =
      error instanceof TunesmithError && ["invalid_request", "invalid_data"].includes(error.code);
    const status =
      [said.status, said.statusCode].find((each) => typeof each === "number") ?? (isRequestAtFault ? 400 : undefined);
    const retryable =
      typeof said.retryable === "boolean" ? said.retryable : status !== undefined && isRetryableStatus(status);
    const key = this.keyVariable && env[this.keyVariable]?.trim();
    return redactedError(new ProviderError(`failed: ${messageOf(error)}`, { status, retryable }), {
      name,
      secrets: key ? [key] : [],
      unauthorized: `was refused. Check ${this.keyVariable ?? "its key"}`,
    });
  }
}
