import { z } from "zod";
import { evalRequestSchema } from "./eval-spec.ts";

/** An eval spec without the keys that choose the model, so that it can be run on many models. */
export const evalTaskSchema = evalRequestSchema.omit({
  kind: true,
  model: true,
  backend: true,
  revision: true,
  renderer: true,
  steering: true,
  replies_from: true,
});
export type EvalTask = z.infer<typeof evalTaskSchema>;

const taskOrNameSchema = z.union([z.string().min(1), evalTaskSchema]);

export const evalListSchema = z
  .array(taskOrNameSchema)
  .min(1)
  .refine(
    (all) => new Set(all.map((each) => namedTask(each).name)).size === all.length,
    "list each eval once, or give each its own `name`.",
  );

export function namedTask(written: z.infer<typeof taskOrNameSchema>): EvalTask & { name: string } {
  const task: EvalTask = typeof written === "string" ? { eval: written } : written;
  return { ...task, name: task.name ?? task.eval ?? task.dataset?.split("@")[0] ?? "eval" };
}
