import type { Answer } from "tunesmith";

/** Whether the reply names a team that exists. As a reward, it teaches a model to keep to those names. */
export default function isTeam({ output }: Answer): boolean {
  return ["billing", "shipping", "accounts"].includes(output.trim());
}
