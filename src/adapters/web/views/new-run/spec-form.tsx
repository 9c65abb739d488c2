import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { stringify } from "yaml";
import { type Fault, TunesmithError } from "../../../../domain/errors.ts";
import type { RunKindName } from "../../../../domain/runs/kind-names.ts";
import type { RunSpec } from "../../../../domain/runs/spec-schemas.ts";
import { client, storedApiKey } from "../../api.ts";
import { useFormAction, useResource } from "../../hooks.ts";
import { navigate } from "../../router.ts";
import { drawOptions, ModelSuggestions } from "../../ui/forms.tsx";
import { ErrorNotice } from "../../ui/notices.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { refOf } from "../datasets/dataset-names.ts";
import { resultsPath } from "../runs/run-summary.ts";
import { curlCommand, type FormSpec, faultsOf, messagesByField, type SpecDraft, toSpec, WHOLE_FORM } from "./draft.ts";
import type { SpecField } from "./fields.ts";
import { RUN_KIND_FORMS } from "./kinds.ts";
import { SpecInput } from "./spec-input.tsx";

interface SpecFormProps {
  readonly kind: RunKindName;
  readonly fields: readonly SpecField[];
  readonly draft: SpecDraft;
  readonly onEdit: (key: string, text: string) => void;
}

export function SpecForm({ kind, fields, draft, onEdit }: SpecFormProps): VNode {
  const form = useRef<HTMLFormElement>(null);
  const [rejection, setRejection] = useState<{ faults: readonly Fault[]; draft: SpecDraft }>();
  const { names, columns } = useDatasets(draft.dataset ?? "");
  const { spec, faults: unreadable } = toSpec(kind, fields, draft);
  // Sending the same spec again, after a double click or a lost response, returns the run that was already started.
  const idempotencyKey = useMemo(randomKey, [JSON.stringify(spec)]);

  const start = useFormAction(async () => {
    if (unreadable.length > 0) return setRejection({ faults: unreadable, draft });
    try {
      const run = await client().startRun(spec as RunSpec, { idempotencyKey });
      if (form.current) navigate(resultsPath(run) ?? `/runs/${run.id}`);
    } catch (error) {
      if (!(error instanceof TunesmithError)) throw error;
      setRejection({ faults: faultsOf(error, fields, draft), draft });
    }
  });

  useEffect(() => {
    const invalid = [...(form.current?.querySelectorAll<HTMLElement>("[aria-invalid]") ?? [])];
    for (const control of invalid) control.closest("details")?.setAttribute("open", "");
    invalid[0]?.focus();
  }, [rejection]);

  const errors = messagesByField(rejection?.faults ?? [], fields);
  const overall = errors.get(WHOLE_FORM);
  const mainFields = RUN_KIND_FORMS[kind].mainKeys.flatMap((key) => fields.filter((field) => field.key === key));
  const otherFields = fields.filter((field) => !mainFields.includes(field));
  const othersSet = otherFields.filter(({ key }) => draft[key]).length;

  const draw = (field: SpecField): VNode => (
    <SpecInput
      key={field.key}
      field={field}
      text={draft[field.key] ?? ""}
      columns={columns}
      error={draft[field.key] === rejection?.draft[field.key] ? errors.get(field.key) : undefined}
      onEdit={(text) => onEdit(field.key, text)}
    />
  );

  return (
    <div class="new-run">
      <form ref={form} onSubmit={start.submit} noValidate>
        <div class="spec-fields">{mainFields.map(draw)}</div>
        <details>
          <summary>More settings {othersSet > 0 && <small>{othersSet} set</small>}</summary>
          <div class="spec-fields">{otherFields.map(draw)}</div>
        </details>
        <div class="start">
          <ErrorNotice error={overall ? { message: overall } : start.error} />
          <button type="submit" class="primary" aria-disabled={start.busy}>
            {start.busy ? "Checking…" : "Start run"}
          </button>
          <small class="aside">A blank field takes its default.</small>
        </div>
        <ModelSuggestions id="model-names" />
        {kind === "eval" && <EvalSuggestions id="eval-names" />}
        <datalist id="dataset-names">{drawOptions(names)}</datalist>
      </form>
      <RequestPreview spec={spec} unreadable={unreadable} />
    </div>
  );
}

/** Returns a random idempotency key. `crypto.randomUUID` is not available to a page served over plain HTTP. */
function randomKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

function EvalSuggestions({ id }: { id: string }): VNode {
  const evals = useResource((api) => api.evals().page({ limit: 1000 }), []).data?.data ?? [];
  return <datalist id={id}>{drawOptions(evals.map(({ name, description }) => [name, description ?? ""]))}</datalist>;
}

/** Returns the dataset names to suggest, and the chosen dataset's columns if it is among them. */
function useDatasets(chosen: string): { names: string[]; columns: readonly string[] | undefined } {
  const listed = useResource((api) => api.datasets().page({ limit: 1000 }), []).data?.data ?? [];
  const dataset = listed.find((each) => [each.name, refOf(each)].includes(chosen.trim()));
  return { names: [...new Set(listed.map(({ name }) => name))], columns: dataset?.columns };
}

function RequestPreview({ spec, unreadable }: { spec: FormSpec; unreadable: readonly Fault[] }): VNode {
  const yaml = stringify(spec, { lineWidth: 0 });
  const curl = curlCommand(location.origin, spec, storedApiKey() !== undefined);
  return (
    <section class="request-preview panel" aria-label="The same request">
      <h2>The same request</h2>
      <Tabs
        tabs={[
          { id: "yaml", label: "YAML", render: () => <Copyable text={yaml} /> },
          { id: "curl", label: "curl", render: () => <Copyable text={curl} /> },
        ]}
      />
      {unreadable.length > 0 && (
        <small class="bad">
          These fields cannot be parsed, and are left out: {unreadable.map(({ where }) => where).join(", ")}.
        </small>
      )}
    </section>
  );
}

/** Shows text with a Copy button. The button is left out over plain HTTP, where browsers offer no clipboard API. */
function Copyable({ text }: { text: string }): VNode {
  const [copied, setCopied] = useState<string>();
  return (
    <>
      <pre>{text}</pre>
      {isSecureContext && (
        <button type="button" onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(text))}>
          {copied === text ? "Copied" : "Copy"}
        </button>
      )}
    </>
  );
}
