import type { EnvVars } from "../../domain/operations/access/environment.ts";
import type { Proxies } from "../../domain/operations/access/proxies.ts";

export interface ProviderContext {
  /** The provider's name in the config, for messages. */
  readonly name: string;
  /** The provider's own id for the model. */
  readonly model: string;
  readonly env: EnvVars;
  readonly proxies?: Proxies;
}
