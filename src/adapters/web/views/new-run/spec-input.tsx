import type { VNode } from "preact";
import { drawOptions, Field } from "../../ui/forms.tsx";
import type { SpecField } from "./fields.ts";

interface SpecInputProps {
  readonly field: SpecField;
  readonly text: string;
  /** The columns of the chosen dataset, if they are known. */
  readonly columns: readonly string[] | undefined;
  readonly error: string | undefined;
  readonly onEdit: (text: string) => void;
}

export function SpecInput(props: SpecInputProps): VNode {
  const { field, error } = props;
  const hint = hintOf(field);
  return (
    <div class={`spec-field for-${field.control}`}>
      <Field label={field.key} hint={hint && withCode(hint)} error={error}>
        {controlFor(props)}
      </Field>
    </div>
  );
}

function controlFor({ field, text, columns, onEdit }: SpecInputProps): VNode {
  const { control, key, required } = field;
  const fallback = String(field.default ?? "");
  const bound = {
    name: key,
    required,
    value: text,
    onInput: (event: { currentTarget: { value: string } }) => onEdit(event.currentTarget.value),
  };
  const choices = { choice: field.options, boolean: field.options, column: columns }[control as string];
  if (choices) {
    // The current value may come from a link or an earlier dataset. It stays in the list even if it is not a choice.
    const values = [...new Set([...choices, text])].filter(Boolean);
    return (
      <select {...bound}>
        <option value="">{fallback ? `${fallback} (default)` : "(not set)"}</option>
        {drawOptions(values)}
      </select>
    );
  }
  if (control === "yaml" || control === "prose") {
    return <textarea {...bound} rows={text.split("\n").length + 1} spellcheck={control === "prose"} />;
  }
  const list = ["model", "dataset", "eval"].includes(control) ? `${control}-names` : undefined;
  return (
    <input {...bound} list={list} placeholder={fallback} autocomplete="off" autocapitalize="off" spellcheck={false} />
  );
}

function hintOf({ control, description, options, innerKeys }: SpecField): string | undefined {
  if (control !== "yaml") return description;
  const types = options.length > 0 && `Types: ${options.join(", ")}`;
  const keys = innerKeys.length > 0 && `Keys: ${innerKeys.join(", ")}`;
  return ["YAML", description, types, keys].filter(Boolean).join(". ");
}

/** Turns the text between backticks in a schema's description into `<code>` elements. */
function withCode(text: string): (string | VNode)[] {
  return text.split("`").map((part, index) => (index % 2 === 0 ? part : <code key={index}>{part}</code>));
}
