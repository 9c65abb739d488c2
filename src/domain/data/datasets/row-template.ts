import { z } from "zod";
import { TunesmithError } from "../../errors.ts";
import { didYouMean } from "../../text/nearest.ts";
import { formatCount } from "../../text/quantities.ts";
import { findCell, type RowValues, textOfCell } from "./row.ts";

const PLACEHOLDER = /\{\{([^{}]*)\}\}/g;

/** The limit on a filled template: about two million tokens, which is more than any model reads. */
export const MAX_PROMPT_CHARS = 8_000_000;

export const templateSchema = z.string().min(1).describe("{{ NAME }} stands for the row's column of that name");

/** The column names in the templates' `{{ name }}` placeholders. */
export function placeholders(...templates: readonly (string | undefined)[]): string[] {
  return templates.flatMap((text = "") => Array.from(text.matchAll(PLACEHOLDER), ([, name = ""]) => name.trim()));
}

/** Fills each `{{ name }}` once, so that braces in a row's own text stay text. */
export function fillTemplate(
  template: string,
  values: RowValues,
  refuse = (fault: string): Error => new TunesmithError("invalid_data", `A ${fault}`),
): string {
  let length = template.length;
  return template.replace(PLACEHOLDER, (_, inside: string) => {
    const name = inside.trim();
    const value = findCell(values, name);
    if (value !== undefined) {
      const text = textOfCell(value);
      length += text.length;
      if (length <= MAX_PROMPT_CHARS) return text;
      throw refuse(
        `template passes the limit of ${formatCount(MAX_PROMPT_CHARS)} characters. Use {{ ${name} }} fewer times.`,
      );
    }
    const known = Object.keys(values);
    const advice = didYouMean(name, known) || ` It can use: ${known.join(", ")}.`;
    throw refuse(`template has {{ ${name} }}, which the row lacks.${advice}`);
  });
}
