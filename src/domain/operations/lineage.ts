import { z } from "zod";

export const lineageRequestSchema = z.strictObject({
  name: z.string().min(1).describe("A model, or a dataset as `name` or `name@version`"),
  type: z.enum(["model", "dataset"]).optional().describe("Needed only if a model and a dataset share the name"),
});
export type LineageRequest = z.infer<typeof lineageRequestSchema>;

export const lineageNodeSchema = z.object({
  type: z.enum(["model", "run", "dataset", "prompt", "document", "collection"]),
  name: z.string(),
  role: z.string().optional().describe("How the parent node used this one, such as base or teacher"),
  facts: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).optional()),
  repeated: z.literal(true).optional().describe("Set if this node's sources are listed earlier in the tree"),
  // The items are untyped here, because OpenAPI cannot hold an inline schema that refers to itself.
  from: z.array(z.unknown()).describe("The nodes that this one was made from, in the same shape"),
});
export interface LineageNode extends z.infer<typeof lineageNodeSchema> {
  from: LineageNode[];
}
