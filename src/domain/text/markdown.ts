import { withVisibleControls } from "./controls.ts";

/** Escapes text so that Markdown shows it literally. The result is one line, so it also fits in a table cell. */
export function markdownText(text: string): string {
  return (
    withVisibleControls(text)
      .replace(/[\\`*_[\]|~$#!]/g, "\\$&")
      // These characters become entities, because some Markdown renderers do not accept a backslash before them.
      .replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)
      // Unescaped, a URL would become a link, and on GitHub an @name would notify that user.
      .replace(/:(?=\/\/)|(?<=www)\.|(?<=\w)\.(?=[a-z])/gi, "\\$&")
      .replaceAll("@", "@<!---->")
      .replace(/\r\n?|[\n\u2028\u2029]/g, "<br>")
  );
}

export function markdownRow(cells: readonly string[]): string {
  return `| ${cells.map(markdownText).join(" | ")} |\n`;
}

/** Formats a Markdown table whose first row is the header. */
export function markdownTable([header = [], ...rows]: readonly (readonly string[])[]): string {
  return `${markdownRow(header)}|${" --- |".repeat(header.length)}\n${rows.map(markdownRow).join("")}`;
}
