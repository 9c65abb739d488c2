import { z } from "zod";

const RESIDUAL_HOOK = /^blocks\.\d+\.hook_resid_(pre|mid|post)$/;
/** The hooks at each block's input and outputs. Removing a direction at all of them keeps it from being added back. */
const REMOVAL_HOOK = /^blocks\.\d+\.hook_(resid_pre|attn_out|mlp_out|per_layer_out)$/;

export const strengthSchema = z.number().min(-1000).max(1000);

export const steeringSchema = z
  .strictObject({
    direction: z
      .string()
      .regex(/^[^/\s]+\/\S+$/, "expected an analysis run and the name of its direction, such as a001/cheerful.")
      .describe("RUN/NAME, from a concept_direction operation"),
    mode: z
      .enum(["add", "project_out"])
      .default("add")
      .describe("Add the direction at its hook, or remove it from every block"),
    strength: strengthSchema
      .optional()
      .describe("How many times the direction is added, 1 by default. Negative steers the other way"),
  })
  .refine(({ mode, strength }) => mode === "add" || strength === undefined, {
    path: ["strength"],
    message: "project_out removes all of the direction. Leave this key out.",
  });
export type SteeringOptions = z.infer<typeof steeringSchema>;

/** An edit to the residual stream at every position. It includes the vector, so the analysis run is not needed. */
export interface Steering extends SteeringOptions {
  /** The hook at which the direction was measured. */
  readonly hook: string;
  readonly vector: readonly number[];
}

export function isResidualHook(hook: string): boolean {
  return RESIDUAL_HOOK.test(hook);
}

export function isRemovalHook(hook: string): boolean {
  return REMOVAL_HOOK.test(hook);
}

export function describeSteering({ direction, mode, strength = 1 }: SteeringOptions): string {
  return mode === "add" ? `${strength} × ${direction}` : `${direction} removed`;
}
