import type { VNode } from "preact";
import type { ColumnMapping } from "../../../../domain/data/datasets/columns.ts";
import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";
import { likelyColumns } from "../../../../domain/data/datasets/likely-columns.ts";
import { recognisedShape } from "../../../../domain/data/datasets/shape-names.ts";
import { type Route, setQuery } from "../../router.ts";
import { Field } from "../../ui/field.tsx";

export interface Mapped {
  readonly dataset: Dataset;
  /** Absent when the service reads the rows by their layout. */
  readonly columns: ColumnMapping | undefined;
}

/** Those in the URL, or else a guess. */
export function columnsOf(dataset: Dataset, query: Route["query"]): ColumnMapping | undefined {
  const { input, target } = query.input ? query : likelyColumns(dataset.columns);
  return input ? { input, target } : undefined;
}

export function Mapping({ dataset, columns }: Mapped): VNode {
  const shape = recognisedShape(dataset.columns);
  const options = dataset.columns.map((name) => (
    <option key={name} value={name}>
      {name}
    </option>
  ));
  // Both keys are written, so that a target of "none" is not taken for one that is still to guess.
  const map = ({ input, target }: Partial<ColumnMapping>): void => setQuery({ input, target: input && target });

  return (
    <div class="toolbar">
      <Field label="Input column">
        <select
          value={columns?.input ?? ""}
          onChange={(event) => map({ ...columns, input: event.currentTarget.value })}
        >
          {shape && <option value="">Read as {shape} rows</option>}
          {options}
        </select>
      </Field>
      {columns && (
        <Field label="Target column">
          <select
            value={columns.target ?? ""}
            onChange={(event) => map({ ...columns, target: event.currentTarget.value })}
          >
            <option value="">None</option>
            {options}
          </select>
        </Field>
      )}
      <p class="muted">
        {columns ? "The model is given the input, and should reply with the target." : "This layout needs no mapping."}
      </p>
    </div>
  );
}
