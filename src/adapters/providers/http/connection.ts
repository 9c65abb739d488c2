import { TunesmithError } from "../../../domain/errors.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import type { ProviderSettingsOf } from "../../../domain/models/provider-settings.ts";
import { HttpClient, type OutboundResponse } from "../../shared/http-client.ts";
import type { ProviderContext } from "../context.ts";
import { redactedError, throwIfReported } from "../failures.ts";
import { eventsOf, failureOf, networkFailure } from "./responses.ts";

export type HttpProviderSettings = ProviderSettingsOf<"openai" | "anthropic" | "gemini">;

/** Where a provider's API is by default, and how it takes a key. */
export interface ProviderApi {
  /** The official service, such as OpenAI's own for OpenAI's protocol. */
  readonly baseUrl: string;
  /** The usual environment variable for a key to the official service. */
  readonly keyVariable: string;
  headers(key: string | undefined): Record<string, string | undefined>;
}

interface ProviderRequest<Result> {
  readonly url: string;
  readonly body: unknown;
  /** Called with each event of a stream, or once with the whole body. */
  readonly read: (event: unknown) => void;
  readonly result: () => Result;
}

/**
 * The environment variable that holds the API key. The default, such as OPENAI_API_KEY, applies only to the official
 * service, so that its key is never sent to another host by accident.
 */
export function keyVariableOf(api: ProviderApi, settings: HttpProviderSettings): string | undefined {
  const isOfficial = new URL(settings.base_url ?? api.baseUrl).origin === new URL(api.baseUrl).origin;
  return settings.api_key_env ?? (isOfficial ? api.keyVariable : undefined);
}

/** Sends requests to one provider with its API key. Retries and timeouts are left to the call middleware. */
export class ProviderConnection {
  readonly baseUrl: string;
  private readonly keyVariable: string | undefined;
  private readonly http: HttpClient;

  constructor(
    private readonly protocol: ProviderApi,
    settings: HttpProviderSettings,
    private readonly context: ProviderContext,
  ) {
    this.baseUrl = (settings.base_url ?? protocol.baseUrl).replace(/\/+$/, "");
    this.keyVariable = keyVariableOf(protocol, settings);
    this.http = new HttpClient(context.env);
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
    return this.http.close();
  }

  private post(url: string, body: unknown, key?: string, signal?: AbortSignal): Promise<OutboundResponse> {
    const { protocol, baseUrl, http } = this;
    return http
      .request(url, {
        method: "POST",
        headers: { "content-type": "application/json", ...protocol.headers(key) },
        body: JSON.stringify(body),
        // undici's default timeouts of five minutes are turned off, because a model may reason for longer.
        headersTimeout: 0,
        bodyTimeout: 0,
        signal,
      })
      .catch((error: unknown) => {
        if (error instanceof TunesmithError) throw error;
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

/** The official SDKs take a base URL without the API's version, and other clients take one with it. Both work here. */
export function withVersion(baseUrl: string, version: string): string {
  return /\/v\d\w*$/.test(baseUrl) ? baseUrl : `${baseUrl}/${version}`;
}
