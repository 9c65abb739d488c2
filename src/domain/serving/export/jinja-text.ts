const ESCAPES: Readonly<Record<string, string>> = { "\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Between the two characters of `{{`, `%}` and their like. */
const INSIDE_DELIMITER = /(?<=\{)(?=[{%#])|(?<=[}%#])(?=\})/;

/**
 * A Jinja expression for a text. It uses only the escapes that every Jinja engine reads, and it never spells a
 * delimiter, since transformers and some engines search the whole source for tags, strings included.
 */
export function jinjaText(text: string): string {
  const pieces = text
    .split(INSIDE_DELIMITER)
    .map((piece) => `"${piece.replace(/[\\"\n\r\t]/g, (c) => ESCAPES[c] ?? c)}"`);
  return pieces.length > 1 ? `([${pieces.join(", ")}] | join)` : (pieces[0] ?? '""');
}
