import { franc } from "franc";

/** Widely written languages. Among all that franc knows, plain English is often taken for Scots. */
const CANDIDATES = (
  "afr als arb ben bul cat ces cmn dan deu ekk ell eng fin fra guj heb hin hrv hun ind ita jpn kan kor lit lvs mal " +
  "mar mkd nld nob npi pan pes pol por ron rus slk slv som spa swe swh tam tel tgl tha tur ukr urd vie"
).split(" ");

/** From franc's three-letter codes to the two-letter ones that rows use. */
const SHORT_CODES = new Map(CANDIDATES.map((code) => [code, code === "tgl" ? "tl" : new Intl.Locale(code).language]));

export const LANGUAGES = [...SHORT_CODES.values()];

/** True too of a text without letters, which is in no language and so in no wrong one. */
export function isWrittenIn(text: string, language: string): boolean {
  return !/\p{L}/u.test(text) || SHORT_CODES.get(franc(text, { only: CANDIDATES, minLength: 1 })) === language;
}
