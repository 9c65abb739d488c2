const ESCAPES: Readonly<Record<string, string>> = { "\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Matches the position between the two characters of a Jinja delimiter, such as `{{` or `%}`. */
const INSIDE_DELIMITER = /(?<=\{)(?=[{%#])|(?<=[}%#])(?=\})/;

/**
 * Returns a Jinja expression that evaluates to `text`. It uses only escapes that every Jinja engine supports. It never
 * contains a delimiter, because transformers and some engines search for tags even inside strings.
 */
export function jinjaText(text: string): string {
  const pieces = text
    .split(INSIDE_DELIMITER)
    .map((piece) => `"${piece.replace(/[\\"\n\r\t]/g, (c) => ESCAPES[c] ?? c)}"`);
  return pieces.length > 1 ? `([${pieces.join(", ")}] | join)` : (pieces[0] ?? '""');
}
