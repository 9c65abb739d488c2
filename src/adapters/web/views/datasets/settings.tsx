import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";
import { useQuery } from "../../router.ts";
import { Field } from "../../ui/field.tsx";
import { ModelNames } from "../../ui/model-names.tsx";

interface SettingProps {
  /** Its key in the URL. */
  readonly name: string;
  readonly label: string;
  readonly placeholder: string;
  readonly list?: string;
  readonly range?: { readonly min: number; readonly max?: number };
}

/** Reaches the URL on Enter or on leaving the field: half a model's name is not worth a request. */
function Setting({ name, label, range, ...rest }: SettingProps): VNode {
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

export function ModelSettings({ placeholder }: { placeholder: string }): VNode {
  return (
    <>
      <Setting name="model" label="Model" placeholder={placeholder} list="models" />
      <ModelNames id="models" />
      <Setting name="max_length" label="Max length" placeholder="Its context" range={{ min: 2 }} />
    </>
  );
}

export function RowSetting({ dataset, label }: { dataset: Dataset; label: string }): VNode {
  return <Setting name="row" label={label} placeholder="0" range={{ min: 0, max: dataset.rows - 1 }} />;
}
