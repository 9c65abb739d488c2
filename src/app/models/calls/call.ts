import type { Price, ProviderLimits } from "../../../domain/models/calls/settings.ts";

/** The model that calls go to, and on whose behalf. */
export interface CallTarget {
  /** As the user knows the model. Usage is listed under it. */
  readonly name: string;
  /** JSON for whatever decides a reply besides the request: address, model, revision, renderer. Never a key. */
  readonly identity: unknown;
  readonly provider: { readonly name: string; readonly limits: ProviderLimits };
  /** Absent when unknown. A model that runs here has a price of zero. */
  readonly price?: Price;
  /** Absent for a served chat. */
  readonly runId?: string;
  /** US dollars, for all the models of the run together. */
  readonly maxCost?: number;
  readonly cache: boolean;
  /** With `cache`: every reply is asked for anew, and only kept. */
  readonly refresh?: boolean;
}
