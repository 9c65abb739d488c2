import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../hooks.ts";
import { ErrorNotice } from "./loaded.tsx";

interface FormDialogProps {
  readonly title: string;
  /** The submit button's label. */
  readonly confirm: string;
  readonly destructive?: boolean;
  /** If it rejects, the dialog stays open and says why. */
  readonly onSubmit: (form: FormData) => Promise<void>;
  readonly onClose: () => void;
  readonly children: ComponentChildren;
}

export function FormDialog({ title, confirm, destructive, onSubmit, onClose, children }: FormDialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  // Through the element, which gives the focus back to the button that opened it.
  const close = (): void => dialog.current?.close();
  const submit = useAction((form: FormData) => onSubmit(form).then(close));

  return (
    <dialog ref={dialog} class="form-dialog" aria-label={title} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!submit.busy) submit.run(new FormData(event.currentTarget));
        }}
      >
        <h2>{title}</h2>
        {children}
        <ErrorNotice error={submit.error} />
        <div class="actions">
          <button type="button" onClick={close}>
            Close
          </button>
          <button type="submit" class={destructive ? "primary destructive" : "primary"} aria-disabled={submit.busy}>
            {confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}
