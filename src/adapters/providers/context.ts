import type { EnvVars } from "../../domain/operations/access/environment.ts";

export interface ProviderContext {
  /** The provider's name in the config, for messages. */
  readonly name: string;
  /** The provider's own id for the model. */
  readonly model: string;
  readonly env: EnvVars;
}
