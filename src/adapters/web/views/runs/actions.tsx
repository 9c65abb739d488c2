import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { isFinished, isTrainingRun } from "../../../../domain/runs/kind-names.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { client } from "../../api.ts";
import { useAction } from "../../hooks.ts";
import { href, navigate } from "../../router.ts";
import { Field, FormDialog } from "../../ui/forms.tsx";
import { ErrorNotice } from "../../ui/notices.tsx";
import { canResume, resultsPath } from "./run-summary.ts";

export function RunActions({ run, onChange }: { run: Run; onChange: () => void }): VNode {
  const { id } = run;
  const [dialog, setDialog] = useState<"note" | "delete">();
  const close = (): void => setDialog(undefined);
  const change = useAction((request: Promise<Run>) => request.finally(onChange));
  const button = (label: string, onClick: () => void): VNode => (
    <button type="button" aria-disabled={change.busy} onClick={change.busy ? undefined : onClick}>
      {label}
    </button>
  );
  const results = resultsPath(run);
  const model = (isTrainingRun(run) || run.kind === "tune") && run.result?.model;

  const saveNote = (form: FormData): Promise<void> =>
    client()
      .annotateRun(id, { note: String(form.get("note")).trim() || null })
      .then(onChange);
  const remove = (): Promise<void> =>
    client()
      .deleteRun(id)
      .then(() => navigate("/"));

  return (
    <>
      {results && (
        <a class="button primary" href={href(results)}>
          Open the results
        </a>
      )}
      {model && <ModelLinks model={model} />}
      {run.parent && (
        <a class="button" href={href(`/runs/${run.parent}`)}>
          Part of {run.parent}
        </a>
      )}
      {!run.parent && !isFinished(run.status) && button("Cancel", () => change.run(client().cancelRun(id)))}
      {!run.parent && canResume(run) && button("Resume", () => change.run(client().resumeRun(id)))}
      {button("Note", () => setDialog("note"))}
      {button(run.archived ? "Restore" : "Archive", () =>
        change.run(client().annotateRun(id, { archived: !run.archived })),
      )}
      {!run.parent && isFinished(run.status) && button("Delete", () => setDialog("delete"))}
      <ErrorNotice error={change.error} />
      {dialog === "note" && (
        <FormDialog title={`Note on ${run.id}`} confirm="Save" onSubmit={saveNote} onClose={close}>
          <Field label="Note">
            <textarea name="note" rows={4} maxLength={10_000} defaultValue={run.note ?? ""} />
          </Field>
        </FormDialog>
      )}
      {dialog === "delete" && (
        <FormDialog title={`Delete ${run.id}?`} confirm="Delete for good" destructive onSubmit={remove} onClose={close}>
          <p>Its metrics, samples and checkpoints cannot be brought back. To only hide the run, archive it.</p>
        </FormDialog>
      )}
    </>
  );
}

export function ModelLinks({ model }: { model: string }): VNode {
  return (
    <span class="actions model-links">
      <a class="button" aria-label={`Evaluate ${model}`} href={href("/new", { kind: "eval", model })}>
        Evaluate
      </a>
      <a class="button" aria-label={`Chat with ${model}`} href={href("/playground", { b: model })}>
        Chat
      </a>
    </span>
  );
}
