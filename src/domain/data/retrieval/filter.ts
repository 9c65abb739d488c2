import { z } from "zod";
import { type MetadataValue, metadataValueSchema, storableText } from "./document.ts";

/** These limits keep a filter within the expression depth that SQLite allows. */
const MAX_VALUES = 100;
const MAX_KEYS = 32;

const values = z.array(metadataValueSchema).min(1).max(MAX_VALUES);
const bound = z.number();

const operatorsSchema = z
  .strictObject({ ne: metadataValueSchema, in: values, nin: values, gt: bound, gte: bound, lt: bound, lte: bound })
  .partial()
  .refine((given) => Object.keys(given).length > 0, "give one of ne, in, nin, gt, gte, lt and lte.");

export const filterSchema = z
  .record(storableText, z.union([storableText, z.number(), z.boolean(), operatorsSchema]))
  .refine((filter) => Object.keys(filter).length <= MAX_KEYS, `a filter takes up to ${MAX_KEYS} keys.`)
  .describe("Each metadata key with its value, or with {ne, in, nin, gt, gte, lt, lte}. All must hold");
export type MetadataFilter = z.infer<typeof filterSchema>;

const RANGE_OPERATORS = ["gt", "gte", "lt", "lte"] as const;
export type RangeOperator = (typeof RANGE_OPERATORS)[number];

/** One test on a metadata key. 1, "1" and true all differ. A document that lacks the key passes only `nin`. */
export type FilterClause =
  | { readonly key: string; readonly test: "in" | "nin"; readonly values: readonly MetadataValue[] }
  | { readonly key: string; readonly test: RangeOperator; readonly bound: number };

/** Reduces a filter to a few simple kinds of clause, which are all that a vector store has to translate. */
export function clausesOf(filter: MetadataFilter = {}): FilterClause[] {
  return Object.entries(filter).flatMap(([key, wanted]): FilterClause[] => {
    if (typeof wanted !== "object") return [{ key, test: "in", values: [wanted] }];
    const clauses: FilterClause[] = RANGE_OPERATORS.flatMap((test) => {
      const bound = wanted[test];
      return bound === undefined ? [] : { key, test, bound };
    });
    if (wanted.in) clauses.push({ key, test: "in", values: wanted.in });
    if (wanted.nin) clauses.push({ key, test: "nin", values: wanted.nin });
    if (wanted.ne !== undefined) clauses.push({ key, test: "nin", values: [wanted.ne] });
    return clauses;
  });
}
