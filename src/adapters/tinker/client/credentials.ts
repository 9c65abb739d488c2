import { z } from "zod";

/** The lifetime that is assumed for a token without an expiry time. */
const DEFAULT_LIFETIME_S = 600;

const claimsSchema = z.object({ exp: z.number(), iat: z.number().optional() });

/** Provides the `X-API-Key` header: the API key or, if the server requires one, a short-lived token for that key. */
export class TinkerCredentials {
  private exchange: (() => Promise<string>) | undefined;
  private token: Promise<string> | undefined;
  private renewAt = 0;
  /** The current and the previous token, for redaction. Requests with the previous token may still be in flight. */
  private recentTokens: string[] = [];

  constructor(readonly key: string | undefined) {}

  useTokens(exchange: () => Promise<string>): void {
    this.exchange = exchange;
  }

  async current(): Promise<string | undefined> {
    if (!this.exchange) return this.key;
    if (!this.token || Date.now() >= this.renewAt) this.token = this.renew(this.exchange);
    return this.token;
  }

  /** Forgets a token that the server refused. Returns whether a retry with a new token is worth making. */
  discard(refused: string | undefined): boolean {
    if (refused === this.key) return false;
    if (refused === this.recentTokens[0] && Number.isFinite(this.renewAt)) this.token = undefined;
    return true;
  }

  readonly redact = (text: string): string =>
    [this.key, ...this.recentTokens].reduce<string>(
      (clean, secret) => (secret ? clean.replaceAll(secret, "[secret]") : clean),
      text,
    );

  private async renew(exchange: () => Promise<string>): Promise<string> {
    // Callers that need a token during the exchange share its result.
    this.renewAt = Number.POSITIVE_INFINITY;
    try {
      const token = await exchange();
      this.recentTokens = [token, ...this.recentTokens.slice(0, 1)];
      this.renewAt = Date.now() + (lifetimeSeconds(token) * 1000) / 2;
      return token;
    } catch (error) {
      this.renewAt = 0;
      throw error;
    }
  }
}

/** Uses the token's own issue and expiry times where it has both, so that a wrong local clock does not matter. */
function lifetimeSeconds(jwt: string): number {
  try {
    const payload = Buffer.from(jwt.split(".")[1] ?? "", "base64url").toString();
    const { exp, iat = Date.now() / 1000 } = claimsSchema.parse(JSON.parse(payload));
    return exp - iat;
  } catch {
    return DEFAULT_LIFETIME_S;
  }
}
