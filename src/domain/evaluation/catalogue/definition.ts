import { z } from "zod";
import type { HubSplit } from "../../data/datasets/import-export.ts";
import type { RowValues, SourceRow } from "../../data/datasets/row.ts";
import type { Pcg64 } from "../../random.ts";
import type { evalSpecSchema } from "../eval-spec.ts";

/** The spec keys that only a run can set, and that an eval definition cannot. */
export const RUN_KEYS = {
  kind: true,
  model: true,
  backend: true,
  revision: true,
  eval: true,
  eval_hash: true,
  replies_from: true,
} as const;

/** The spec keys that an eval definition sets, as a user would write them. A run's own keys override them. */
export type EvalSettings = Partial<Omit<z.input<typeof evalSpecSchema>, keyof typeof RUN_KEYS>>;

/** A named eval: the source of its rows, how they are prompted, and how the replies are scored. */
export interface EvalDefinition {
  /** A one-line description, shown by `tunesmith eval list`. */
  readonly description: string;
  /** The Hub dataset with the rows, unless `rows` holds them. A run's `dataset` overrides both. */
  readonly hub?: HubSplit;
  readonly rows?: readonly RowValues[];
  /** Converts a row from any of the benchmark's published layouts to the columns that `settings` names. */
  readonly toCase?: (row: SourceRow, random: Pcg64) => RowValues;
  readonly settings: EvalSettings;
}

export const evalListingSchema = z.object({
  name: z.string(),
  description: z.string(),
  file: z.string().nullable().describe("The eval's path in the project. Null for a built-in eval"),
  hub: z.string().nullable().describe("The Hub dataset that the eval imports, unless a run names a `dataset`"),
  error: z.string().nullable().describe("Why the file cannot be used"),
});
export type EvalListing = z.infer<typeof evalListingSchema>;
