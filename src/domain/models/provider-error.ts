import { TunesmithError } from "../errors.ts";

interface ProviderFailure {
  /** The HTTP status, or its equivalent for an error inside a response body. Absent if there was no response. */
  readonly status?: number;
  /** Whether the same request may succeed later. */
  readonly retryable: boolean;
  readonly retryAfterMs?: number;
  /** Set if the provider certainly did no work. When absent, the provider may charge for the attempt. */
  readonly unserved?: "unreachable" | "turned_away";
}

/** Statuses that reject only one request, for example as too long, so a run continues with its other requests. */
const REQUEST_AT_FAULT = new Set([400, 413, 422]);

/** One failed attempt at a call to a model's provider. */
export class ProviderError extends TunesmithError implements ProviderFailure {
  readonly status: number | undefined;
  readonly retryable: boolean;
  readonly retryAfterMs: number | undefined;
  readonly unserved: ProviderFailure["unserved"];

  constructor(message: string, { status, retryable, retryAfterMs, unserved }: ProviderFailure) {
    super(status && REQUEST_AT_FAULT.has(status) ? "invalid_request" : "provider_failed", message);
    this.status = status;
    this.retryable = retryable;
    this.retryAfterMs = retryAfterMs;
    this.unserved = unserved;
  }
}
