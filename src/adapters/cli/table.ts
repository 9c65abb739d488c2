const MAX_CELL = 60;

/** Formats rows as aligned columns. Each cell stays on one line, and long cells are truncated. */
export function table(rows: readonly (readonly unknown[])[]): string {
  const cells = rows.map((row) => row.map(cell));
  const widths = (cells[0] ?? []).map((_, i) => cells.reduce((width, row) => Math.max(width, row[i]?.length ?? 0), 0));
  return cells
    .map((row) =>
      row
        .map((text, i) => text.padEnd(widths[i] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

/** Formats a table with a last column of descriptions, which are not truncated as other cells are. */
export function describedTable(rows: readonly (readonly unknown[])[], descriptions: readonly string[]): string {
  const lines = table(rows).split("\n");
  const width = Math.max(...lines.map((line) => line.length));
  const notes = ["DESCRIPTION", ...descriptions];
  return lines.map((line, i) => `${line.padEnd(width)}  ${notes[i]?.replace(/\s+/g, " ")}`.trimEnd()).join("\n");
}

function cell(value: unknown): string {
  const text = String(value ?? "-").replace(/\s+/g, " ");
  return text.length > MAX_CELL ? `${text.slice(0, MAX_CELL - 3)}...` : text;
}
