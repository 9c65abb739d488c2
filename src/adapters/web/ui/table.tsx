import type { ComponentChildren, VNode } from "preact";

export interface TableColumn<T> {
  readonly header: string;
  readonly cell: (row: T) => ComponentChildren;
  /** Whether the column holds numbers, which are aligned right. */
  readonly numeric?: boolean;
}

export interface TableProps<T> {
  /** The table's name for screen readers. */
  readonly label: string;
  readonly columns: readonly TableColumn<T>[];
  readonly rows: readonly T[];
  readonly rowKey?: (row: T) => string | number;
}

export function Table<T>({ label, columns, rows, rowKey }: TableProps<T>): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll a wide table
    <section class="table" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(({ header, numeric }) => (
              <th key={header} scope="col" class={numeric ? "numeric" : undefined}>
                {header}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={rowKey?.(row) ?? index}>
              {columns.map(({ header, cell, numeric }) => (
                <td key={header} class={numeric ? "numeric" : undefined}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
