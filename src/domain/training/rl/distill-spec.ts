import { z } from "zod";
import { onPolicySpecSchema } from "./on-policy-spec.ts";

export const distillSpecSchema = z.strictObject({
  kind: z.literal("distill"),
  ...onPolicySpecSchema.shape,
  teacher: z.string().min(1).optional().describe("Any model with the student's vocabulary. By default, `base_model`"),
  teacher_prompt: z
    .string()
    .min(1)
    .optional()
    .describe("A system prompt that only the teacher sees. By default, that of its entry under `models`"),
  kl_penalty_coef: z.number().positive().default(1).describe("Of the KL to the teacher, which is the only signal"),
});
export type DistillSpec = z.infer<typeof distillSpecSchema>;

/** A spec once the teacher is settled. */
export type TaughtSpec = DistillSpec & { teacher: string };

/** Each KL is in nats a token. */
export type DistillResult = {
  readonly model: string;
  readonly steps: number;
  /** On the last batch. */
  readonly teacher_kl: number | null;
  /** On the held-out rows, before the first step and under the final weights. */
  readonly initial_test_teacher_kl: number | null;
  readonly test_teacher_kl: number | null;
};
