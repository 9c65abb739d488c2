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
  return (
    <datalist id={id}>
      {[...names].map((name) => (
        <option key={name} value={name} />
      ))}
    </datalist>
  );
}

interface FilterSelectProps {
  readonly label: string;
  /** The filter's key in the URL's query. */
  readonly param: string;
  readonly options: readonly string[];
  /** Display names for the options whose value is not self-explanatory. */
  readonly names?: Readonly<Record<string, string>>;
  readonly unset?: string;
}

export function FilterSelect({ label, param, options, names, unset = "All" }: FilterSelectProps): VNode {
  const [value, choose] = useQuery(param);
  return (
    <Field label={label}>
      <select value={value} onChange={(event) => choose(event.currentTarget.value)}>
        <option value="">{unset}</option>
        {options.map((option) => (
          <option key={option} value={option}>
            {names?.[option] ?? option}
          </option>
        ))}
      </select>
    </Field>
  );
}
