import { z } from "zod";

/** An entry under `commands` in the config. */
export const commandSettingsSchema = z.strictObject({
  run: z.tuple(
    [z.string().min(1)],
    z.string(),
    "expected the program and its arguments as a list, such as [python3, grade.py]. No shell reads it.",
  ),
  cwd: z.string().default(".").describe("Relative to the config file"),
  persistent: z.boolean().default(false).describe("The program answers line after line, so it starts only once"),
  timeout_seconds: z.number().positive().max(86_400).default(30).describe("For one sample, with any start-up"),
  concurrency: z.int().min(1).max(256).default(4).describe("Processes at once, for each run"),
  pass_env: z.array(z.string().min(1)).default([]).describe("Variables that it gets, beyond the basic ones"),
});
export type CommandSettings = z.infer<typeof commandSettingsSchema>;
