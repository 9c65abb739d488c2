import { Agent, type Dispatcher, EnvHttpProxyAgent, request as send } from "undici";
import { TunesmithError } from "../../../domain/errors.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import type { ProviderSettingsOf } from "../../../domain/models/provider-settings.ts";
import { mayUseProxies } from "../../../domain/operations/access/proxies.ts";
import type { ProviderContext } from "../context.ts";
import { redactedError, throwIfReported } from "../failures.ts";
import type { ChatProtocol } from "./protocol.ts";
import { eventsOf, failureOf, networkFailure } from "./responses.ts";

export type HttpProviderSettings = ProviderSettingsOf<"openai" | "anthropic" | "gemini">;

interface ProviderRequest<Result> {
  readonly url: string;
  readonly body: unknown;
  /** Hears each event of a stream, or else the one body. */
  readonly read: (event: unknown) => void;
  readonly result: () => Result;
}

/** The maker's key must not go to another host unasked. */
export function keyVariableOf(
  maker: Pick<ChatProtocol, "baseUrl" | "keyVariable">,
  settings: HttpProviderSettings,
): string | undefined {
  const atMaker = new URL(settings.base_url ?? maker.baseUrl).origin === new URL(maker.baseUrl).origin;
  return settings.api_key_env ?? (atMaker ? maker.keyVariable : undefined);
}

/** A provider's address, key and proxy. One attempt a call: retries and time limits belong to the middleware. */
export class ProviderConnection {
  readonly baseUrl: string;
  private readonly keyVariable: string | undefined;
  private readonly dispatcher: Dispatcher;

  constructor(
    private readonly protocol: Pick<ChatProtocol, "baseUrl" | "keyVariable" | "headers">,
    settings: HttpProviderSettings,
    private readonly context: ProviderContext,
  ) {
    this.baseUrl = (settings.base_url ?? protocol.baseUrl).replace(/\/+$/, "");
    this.keyVariable = keyVariableOf(protocol, settings);
    const { proxies } = context;
    this.dispatcher = mayUseProxies(this.baseUrl, proxies) ? new EnvHttpProxyAgent(proxies) : new Agent();
  }

  async exchange<Result>({ url, body, read, result }: ProviderRequest<Result>, signal?: AbortSignal): Promise<Result> {
    const key = this.key();
    try {
      const response = await this.post(url, body, key, signal);
      if (response.statusCode >= 300) throw await failureOf(response);
      for await (const event of eventsOf(response)) {
        signal?.throwIfAborted();
        throwIfReported(event);
        read(event);
      }
      return result();
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof ProviderError)) throw error;
      const unauthorized = key
        ? `did not accept the key in ${this.keyVariable}`
        : "needs a key. Name its variable in api_key_env";
      throw redactedError(error, { name: this.context.name, secrets: key ? [key] : [], unauthorized });
    }
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }

  private post(url: string, body: unknown, key?: string, signal?: AbortSignal): Promise<Dispatcher.ResponseData> {
    const { protocol, baseUrl, dispatcher } = this;
    return send(url, {
      dispatcher,
      method: "POST",
      headers: { "user-agent": "tunesmith", "content-type": "application/json", ...protocol.headers(key) },
      body: JSON.stringify(body),
      // undici's own limits of five minutes would cut short a model that thinks for longer.
      headersTimeout: 0,
      bodyTimeout: 0,
      signal,
    }).catch((error: unknown) => {
      throw networkFailure(`at ${baseUrl} is not answering`, error);
    });
  }

  private key(): string | undefined {
    if (!this.keyVariable) return undefined;
    const { name, env } = this.context;
    const key = env[this.keyVariable]?.trim() ?? "";
    if (/^[!-~]+$/.test(key)) return key;
    const advice = key
      ? `${this.keyVariable} holds a space or another character that no key has.`
      : `Set ${this.keyVariable} in the environment or in .env.`;
    throw new TunesmithError("invalid_config", `The provider "${name}" needs a key. ${advice}`);
  }
}
