/** Python's white space. Unlike JavaScript's, it has U+001C to U+001F and U+0085, and lacks U+FEFF. */
const isSpace = (char: string): boolean => /\p{White_Space}/u.test(char) || (char >= "\x1c" && char <= "\x1f");

/** Python's `strip`, which is Jinja's `trim`, or else its `lstrip` or `rstrip`. */
export function strip(text: string, chars?: string, method = "strip"): string {
  const goes = (at: number): boolean =>
    chars === undefined ? isSpace(text.charAt(at)) : chars.includes(text.charAt(at));
  let [start, end] = [0, text.length];
  while (method !== "rstrip" && start < end && goes(start)) start++;
  while (method !== "lstrip" && start < end && goes(end - 1)) end--;
  return text.slice(start, end);
}

/** Python's `repr` of a float. */
export function pythonFloat(value: number): string {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e16)) return value.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
  if (Object.is(value, -0)) return "-0.0";
  return Number.isInteger(value) ? `${value}.0` : String(value);
}
