import { withVisibleControls } from "./controls.ts";

/** Text that any Markdown renderer shows as it is, on one line of the source, so that it also fits in a table's cell. */
export function markdownText(text: string): string {
  return (
    withVisibleControls(text)
      .replace(/[\\`*_[\]|~$#!]/g, "\\$&")
      // Not every renderer takes a backslash before these.
      .replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)
      // A bare address would become a link, and on GitHub a name after @ a notification.
      .replace(/:(?=\/\/)|(?<=www)\.|(?<=\w)\.(?=[a-z])/gi, "\\$&")
      .replaceAll("@", "@<!---->")
      .replace(/\r\n?|[\n\u2028\u2029]/g, "<br>")
  );
}

export function markdownRow(cells: readonly string[]): string {
  return `| ${cells.map(markdownText).join(" | ")} |\n`;
}

/** The first row is the header. */
export function markdownTable([header = [], ...rows]: readonly (readonly string[])[]): string {
  return `${markdownRow(header)}|${" --- |".repeat(header.length)}\n${rows.map(markdownRow).join("")}`;
}
