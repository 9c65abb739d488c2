import { type ComponentChildren, cloneElement, type VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useFormAction, useResource } from "../hooks.ts";
import { useQuery } from "../router.ts";
import { ErrorNotice } from "./notices.tsx";

interface FieldProps {
  readonly label: string;
  readonly hint?: ComponentChildren;
  readonly error?: string;
  /** The field's control: one input, select or textarea. */
  readonly children: VNode;
}

export function Field({ label, hint, error, children }: FieldProps): VNode {
  const id = useId();
  const notes = [hint && `${id}-hint`, error && `${id}-error`].filter(Boolean).join(" ");
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {cloneElement(children, { id, "aria-describedby": notes || undefined, "aria-invalid": error ? true : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
      {error && (
        <small id={`${id}-error`} class="bad" role="alert">
          {error}
        </small>
      )}
    </div>
  );
}

/** An option's value, or its value and the text that is shown for it. */
export type SelectOption = string | readonly [value: string, text: string];

export function drawOptions(options: readonly SelectOption[]): VNode[] {
  return options.map((option) => {
    const [value, text] = typeof option === "string" ? [option, option] : option;
    return (
      <option key={value} value={value}>
        {text}
      </option>
    );
  });
}

interface SelectFieldProps {
  readonly label: string;
  readonly value: string | undefined;
  readonly options: readonly SelectOption[];
  /** The text of a first option whose value is the empty string. Without it, there is no such option. */
  readonly unset?: string;
  readonly onChange: (value: string) => void;
}

export function SelectField({ label, value = "", options, unset, onChange }: SelectFieldProps): VNode {
  return (
    <Field label={label}>
      <select value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {unset && <option value="">{unset}</option>}
        {drawOptions(options)}
      </select>
    </Field>
  );
}

interface FormDialogProps {
  readonly title: string;
  /** The submit button's label. */
  readonly confirm: string;
  readonly destructive?: boolean;
  /** Handles the submitted form. If the promise rejects, the dialog stays open and shows the error. */
  readonly onSubmit: (form: FormData) => Promise<void>;
  readonly onClose: () => void;
  readonly children: ComponentChildren;
}

export function FormDialog({ title, confirm, destructive, onSubmit, onClose, children }: FormDialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  // Closing the dialog through its element returns the focus to the button that opened it.
  const close = (): void => dialog.current?.close();
  const { submit, busy, error } = useFormAction((form: FormData) => onSubmit(form).then(close));

  return (
    <dialog ref={dialog} class="form-dialog" aria-label={title} onClose={onClose}>
      <form onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        <ErrorNotice error={error} />
        <div class="actions">
          <button type="button" onClick={close}>
            Close
          </button>
          <button type="submit" class={destructive ? "primary destructive" : "primary"} aria-disabled={busy}>
            {confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** Suggests model names for inputs whose `list` is this id. Other names are allowed, because any Hub id is a model. */
export function ModelSuggestions({ id }: { id: string }): VNode {
  const models = useResource((api) => api.models(), []).data ?? [];
  const checkpointBases = models.filter(({ created }) => created > 0).map(({ source }) => source);
  const names = new Set([...models.map((model) => model.id), ...checkpointBases]);
  return <datalist id={id}>{drawOptions([...names])}</datalist>;
}

/** A filter whose value is kept in the URL's query under `param`. */
export function FilterSelect({
  param,
  ...field
}: { param: string } & Omit<SelectFieldProps, "value" | "onChange">): VNode {
  const [value, choose] = useQuery(param);
  return <SelectField unset="All" {...field} value={value} onChange={choose} />;
}
