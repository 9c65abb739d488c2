import { z } from "zod";
import type { JsonSchema } from "../offloading.ts";

/** What a reply must be: exactly one of some labels, or JSON that fits a schema. */
export const replyConstraintSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("labels"), labels: z.array(z.string()).readonly() }),
  z.object({ type: z.literal("json"), schema: z.record(z.string(), z.unknown()).readonly() }),
]);
export type ReplyConstraint = z.infer<typeof replyConstraintSchema>;

/** The texts, with control tokens, that a chat format puts around the name and the JSON arguments of a tool call. */
export interface CallFormat {
  readonly open: string;
  readonly afterName: string;
  readonly close: string;
  /** What comes between one call's arguments and the next call's name. Without it, a reply has one call. */
  readonly between?: string;
  /** The tag that `open` starts with, if a model writes it only to start a call. */
  readonly tag?: string;
}

/** Holds a reply's calls to the names of these tools and the schemas of their arguments. */
export interface ToolCallConstraint {
  readonly type: "tool_calls";
  /** If there are none, the text cannot have the format's `tag`. */
  readonly tools: readonly { readonly name: string; readonly schema: JsonSchema }[];
  readonly format: CallFormat;
  /**
   * What the model may write instead: JSON that fits a schema, or any text, which is free until it has the format's
   * `tag`. Without this, the reply must call a tool.
   */
  readonly otherwise?: JsonSchema | "text";
}
