import { format, isDateFormat, isValidFormat } from "numfmt";
import type { XmlElement } from "./archive.ts";

const ISO_DATE = "yyyy-mm-dd";
/** Excel keeps this many significant digits. Any more are rounding noise, as in 0.30000000000000004. */
const DIGITS = 15;
export const DAYS_FROM_1900_TO_1904 = 1462;
const DAYS_FROM_1900_TO_1970 = 25_569;
const DAY_MS = 86_400_000;

/**
 * The number formats that a file gives only by their id (ECMA-376, part 1, 18.8.30). Where Excel would follow the
 * reader's country, dates are ISO dates and amounts have no currency sign.
 */
const BUILT_IN: readonly (readonly [ids: readonly number[], code: string])[] = [
  [[1], "0"],
  [[2], "0.00"],
  [[3, 5, 6, 41, 42], "#,##0"],
  [[4, 7, 8, 43, 44], "#,##0.00"],
  [[9], "0%"],
  [[10], "0.00%"],
  [[11], "0.00E+00"],
  [[12], "# ?/?"],
  [[13], "# ??/??"],
  [[14, 27, 28, 29, 30, 31, 34, 35, 36, 50, 51, 52, 53, 54, 55, 56, 57, 58], ISO_DATE],
  [[15], "d-mmm-yy"],
  [[16], "d-mmm"],
  [[17], "mmm-yy"],
  [[18], "h:mm AM/PM"],
  [[19], "h:mm:ss AM/PM"],
  [[20, 32], "h:mm"],
  [[21, 33], "h:mm:ss"],
  [[22], `${ISO_DATE} hh:mm`],
  [[37, 38], "#,##0;(#,##0)"],
  [[39, 40], "#,##0.00;(#,##0.00)"],
  [[45], "mm:ss"],
  [[46], "[h]:mm:ss"],
  [[47], "mm:ss.0"],
  [[48], "##0.0E+0"],
];

export function builtInFormat(id: number): string | undefined {
  return BUILT_IN.find(([ids]) => ids.includes(id))?.[1];
}

/** Formats a number as the sheet shows it: 42 may be 00042, 4200% or a date. `epoch` is the workbook's date offset. */
export function numberText(value: number, code: string | undefined, epoch: number): string {
  // The General format is not imitated, because Excel shortens a long number to fit its column, which loses digits.
  if (code === undefined || /^(general|@)$/i.test(code) || !isValidFormat(code))
    return String(Number.isSafeInteger(value) ? value : Number(value.toPrecision(DIGITS)));
  const isDay = isDateFormat(code) && !/\[(h+|m+|s+)\]/i.test(code);
  return format(code, isDay ? value + epoch : value).trim();
}

/** Some programs store a date as ISO text in place of a count of days. */
export function dateText(iso: string, code: string | undefined): string {
  const days = Date.parse(iso.replace(/(T[\d:.]+)$/, "$1Z")) / DAY_MS + DAYS_FROM_1900_TO_1970;
  return code !== undefined && isDateFormat(code) && Number.isFinite(days) ? numberText(days, code, 0) : iso;
}

/** The text that an element adds to a rich text string. Pronunciation guides (`rPh`) are left out. */
export function runText({ name, parent, text }: XmlElement): string {
  return name === "t" && parent?.name !== "rPh" ? text : "";
}

/** Decodes escapes such as `_x000D_`, for characters that XML cannot hold, and converts line breaks to LF as in CSV. */
export function unescaped(text: string): string {
  return text
    .replace(/_x([\da-fA-F]{4})_/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
    .replace(/\r\n?/g, "\n");
}
