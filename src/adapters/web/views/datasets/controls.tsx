import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { ColumnMapping } from "../../../../domain/data/datasets/columns.ts";
import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";
import { likelyColumns, rawTextColumn } from "../../../../domain/data/datasets/likely-columns.ts";
import { recognisedShape } from "../../../../domain/data/datasets/shape-names.ts";
import { type PageLocation, setQuery, useQuery } from "../../router.ts";
import { Field, ModelSuggestions, SelectField } from "../../ui/forms.tsx";

export interface DatasetWithColumns {
  readonly dataset: Dataset;
  /** The input and target columns. Undefined when the rows have a layout that the service recognises, such as chat. */
  readonly columns: ColumnMapping | undefined;
}

/** Returns the input and target columns named in the URL, or else a guess from the column names. */
export function columnsOf(dataset: Dataset, query: PageLocation["query"]): ColumnMapping | undefined {
  if (!query.input && rawTextColumn(dataset.columns)) return undefined;
  const { input, target } = query.input ? query : likelyColumns(dataset.columns);
  return input ? { input, target } : undefined;
}

export function ColumnMappingFields({ dataset, columns }: DatasetWithColumns): VNode {
  const shape = recognisedShape(dataset.columns) ?? (rawTextColumn(dataset.columns) && "raw text");
  // The input is always written to the URL too, so that a target of "None" is not replaced by a guess.
  const map = ({ input, target }: Partial<ColumnMapping>): void => setQuery({ input, target: input && target });

  return (
    <div class="toolbar">
      <SelectField
        label="Input column"
        value={columns?.input}
        options={dataset.columns}
        unset={shape && `Read as ${shape} rows`}
        onChange={(input) => map({ ...columns, input })}
      />
      {columns && (
        <SelectField
          label="Target column"
          value={columns.target}
          options={dataset.columns}
          unset="None"
          onChange={(target) => map({ ...columns, target })}
        />
      )}
      <p class="muted">
        {columns ? "The model is given the input, and should reply with the target." : "This layout needs no mapping."}
      </p>
    </div>
  );
}

interface QueryInputProps {
  /** The input's key in the URL's query. */
  readonly name: string;
  readonly label: string;
  readonly placeholder: string;
  readonly list?: string;
  readonly range?: { readonly min: number; readonly max?: number };
}

/** An input that updates the URL only on Enter or blur, so that a half-typed model name causes no request. */
function QueryInput({ name, label, range, ...rest }: QueryInputProps): VNode {
  const [value, commit] = useQuery(name);
  const [typed, setTyped] = useState(value);
  useEffect(() => setTyped(value), [value]);
  return (
    <Field label={label}>
      <input
        class="dataset-setting"
        {...rest}
        {...(range && { type: "number", ...range })}
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
        onChange={(event) => commit(event.currentTarget.value.trim())}
      />
    </Field>
  );
}

export function ModelInputs({ placeholder }: { placeholder: string }): VNode {
  return (
    <>
      <QueryInput name="model" label="Model" placeholder={placeholder} list="models" />
      <ModelSuggestions id="models" />
      <QueryInput name="max_length" label="Max length" placeholder="Context length" range={{ min: 2 }} />
    </>
  );
}

export function RowInput({ dataset, label }: { dataset: Dataset; label: string }): VNode {
  return <QueryInput name="row" label={label} placeholder="0" range={{ min: 0, max: dataset.rows - 1 }} />;
}
