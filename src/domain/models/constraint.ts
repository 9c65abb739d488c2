import { z } from "zod";

/** What a reply must be: exactly one of some labels, or JSON that fits a schema. */
export const replyConstraintSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("labels"), labels: z.array(z.string()).readonly() }),
  z.object({ type: z.literal("json"), schema: z.record(z.string(), z.unknown()).readonly() }),
]);
export type ReplyConstraint = z.infer<typeof replyConstraintSchema>;
