import type { RowValues } from "../../data/datasets/row.ts";

/** An IFEval instruction's id, and its arguments. */
export type Rule = readonly [id: string, kwargs?: Readonly<Record<string, unknown>>];

/** The columns that the `ifeval` scorer reads. The reply must also hold `answer`, so that form alone earns nothing. */
export function ruleColumns(answer: string, rules: readonly Rule[]): RowValues {
  return {
    instruction_id_list: [...rules.map(([id]) => id), "keywords:existence"],
    kwargs: [...rules.map(([, kwargs = {}]) => kwargs), { keywords: [answer] }],
  };
}
