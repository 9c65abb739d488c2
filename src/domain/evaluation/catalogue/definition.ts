import type { z } from "zod";
import type { RowValues, SourceRow } from "../../data/datasets/row.ts";
import type { Pcg64 } from "../../random.ts";
import type { evalSpecSchema } from "../eval-spec.ts";

/** What each run says for itself. */
export const RUN_KEYS = {
  kind: true,
  model: true,
  backend: true,
  revision: true,
  eval: true,
  eval_hash: true,
  replies_from: true,
} as const;

/** Keys of an eval spec, as a user would write them. A run's own keys win. */
export type EvalSettings = Partial<Omit<z.input<typeof evalSpecSchema>, keyof typeof RUN_KEYS>>;

export interface HubSplit {
  readonly id: string;
  readonly config?: string;
  readonly split?: string;
}

/** A named eval: where its rows come from, how they are asked and how the replies are scored. */
export interface EvalDefinition {
  /** One line, for `tunesmith eval list`. */
  readonly description: string;
  /** The rows are on the Hub, or in the definition itself. A run's `dataset` takes the place of either. */
  readonly hub?: HubSplit;
  readonly rows?: readonly RowValues[];
  /** Brings a row, in any layout that it is published in, to the columns that `settings` names. */
  readonly toCase?: (row: SourceRow, random: Pcg64) => RowValues;
  readonly settings: EvalSettings;
}
