import { z } from "zod";
import { type Scalar, scalarSchema, storableText } from "./document.ts";

/** With `MAX_KEYS`, keeps a filter within the depth of expression that SQLite allows. */
const MAX_VALUES = 100;
const MAX_KEYS = 32;

const values = z.array(scalarSchema).min(1).max(MAX_VALUES);
const bound = z.number();

const operatorsSchema = z
  .strictObject({ ne: scalarSchema, in: values, nin: values, gt: bound, gte: bound, lt: bound, lte: bound })
  .partial()
  .refine((given) => Object.keys(given).length > 0, "give one of ne, in, nin, gt, gte, lt and lte.");

export const filterSchema = z
  .record(storableText, z.union([storableText, z.number(), z.boolean(), operatorsSchema]))
  .refine((filter) => Object.keys(filter).length <= MAX_KEYS, `a filter takes up to ${MAX_KEYS} keys.`)
  .describe("Each metadata key with its value, or with {ne, in, nin, gt, gte, lt, lte}. All must hold");
export type Filter = z.infer<typeof filterSchema>;

const COMPARISONS = ["gt", "gte", "lt", "lte"] as const;
export type Comparison = (typeof COMPARISONS)[number];

/** Types never mix: 1, "1" and true all differ. A document that lacks the key passes only `nin`. */
export type Clause =
  | { readonly key: string; readonly test: "in" | "nin"; readonly values: readonly Scalar[] }
  | { readonly key: string; readonly test: Comparison; readonly bound: number };

/** The few forms that a store has to translate. */
export function clausesOf(filter: Filter = {}): Clause[] {
  return Object.entries(filter).flatMap(([key, wanted]): Clause[] => {
    if (typeof wanted !== "object") return [{ key, test: "in", values: [wanted] }];
    const clauses: Clause[] = COMPARISONS.flatMap((test) => {
      const bound = wanted[test];
      return bound === undefined ? [] : { key, test, bound };
    });
    if (wanted.in) clauses.push({ key, test: "in", values: wanted.in });
    if (wanted.nin) clauses.push({ key, test: "nin", values: wanted.nin });
    if (wanted.ne !== undefined) clauses.push({ key, test: "nin", values: [wanted.ne] });
    return clauses;
  });
}
