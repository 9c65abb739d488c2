import { z } from "zod";
import { evalRequestSchema } from "../../evaluation/eval-spec.ts";
import { modelExportSchema } from "../../models/export.ts";

export const verificationRequestSchema = modelExportSchema.extend({ limit: evalRequestSchema.shape.limit });
export type VerificationRequest = z.infer<typeof verificationRequestSchema>;

export const verificationSchema = z.object({
  baseline: evalRequestSchema.describe("The eval of the model as it is served here"),
  candidate: evalRequestSchema.describe("The same eval, of the weights as the export rounds them"),
});
export type Verification = z.infer<typeof verificationSchema>;
