import { TunesmithError } from "../errors.ts";

/** Throws if a penalty is set for a model that cannot apply it, since ignoring it would change the reply unnoticed. */
export function refusePenalties(penalties: readonly (number | undefined)[], protocol: string): void {
  if (!penalties.some(Boolean)) return;
  throw new TunesmithError(
    "invalid_request",
    `${protocol} has no frequency_penalty or presence_penalty. Leave them out.`,
  );
}
