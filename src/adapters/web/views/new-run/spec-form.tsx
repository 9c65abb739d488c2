import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Fault } from "../../../../domain/errors.ts";
import { TunesmithError } from "../../../../domain/errors.ts";
import type { KindName } from "../../../../domain/runs/kind-names.ts";
import { client } from "../../api.ts";
import { useAction } from "../../hooks.ts";
import { navigate } from "../../router.ts";
import { ErrorNotice } from "../../ui/loaded.tsx";
import { ModelNames } from "../../ui/model-names.tsx";
import { resultsPath } from "../runs/about-run.ts";
import { type Draft, toSpec } from "./draft.ts";
import { EvalNames } from "./eval-names.tsx";
import { faultsOf, placeFaults, WHOLE_FORM } from "./faults.ts";
import type { SpecField } from "./fields.ts";
import { KINDS } from "./kinds.ts";
import { RequestPreview } from "./request-preview.tsx";
import { SpecInput } from "./spec-input.tsx";
import { useDatasets } from "./use-datasets.ts";

interface SpecFormProps {
  readonly kind: KindName;
  readonly fields: readonly SpecField[];
  readonly draft: Draft;
  readonly onEdit: (key: string, text: string) => void;
}

export function SpecForm({ kind, fields, draft, onEdit }: SpecFormProps): VNode {
  const form = useRef<HTMLFormElement>(null);
  const [refused, setRefused] = useState<{ faults: readonly Fault[]; draft: Draft }>();
  const { names, columns } = useDatasets(draft.dataset ?? "");
  const { spec, faults: unreadable } = toSpec(kind, fields, draft);
  // The same spec sent again, after a double click or a lost answer, finds the run that it already made.
  const idempotencyKey = useMemo(randomKey, [JSON.stringify(spec)]);

  const start = useAction(async () => {
    if (unreadable.length > 0) return setRefused({ faults: unreadable, draft });
    try {
      const run = await client().startRun(spec, { idempotencyKey });
      if (form.current) navigate(resultsPath(run) ?? `/runs/${run.id}`);
    } catch (error) {
      if (!(error instanceof TunesmithError)) throw error;
      setRefused({ faults: faultsOf(error, fields, draft), draft });
    }
  });

  useEffect(() => {
    const invalid = [...(form.current?.querySelectorAll<HTMLElement>("[aria-invalid]") ?? [])];
    for (const control of invalid) control.closest("details")?.setAttribute("open", "");
    invalid[0]?.focus();
  }, [refused]);

  const errors = placeFaults(refused?.faults ?? [], fields);
  const overall = errors.get(WHOLE_FORM);
  const leading = KINDS[kind].leading.flatMap((key) => fields.filter((field) => field.key === key));
  const folded = fields.filter((field) => !leading.includes(field));
  const foldedSet = folded.filter(({ key }) => draft[key]).length;

  const draw = (field: SpecField): VNode => (
    <SpecInput
      key={field.key}
      field={field}
      text={draft[field.key] ?? ""}
      columns={columns}
      error={draft[field.key] === refused?.draft[field.key] ? errors.get(field.key) : undefined}
      onEdit={(text) => onEdit(field.key, text)}
    />
  );
  const submit = (event: Event): void => {
    event.preventDefault();
    if (!start.busy) start.run();
  };

  return (
    <div class="new-run">
      <form ref={form} onSubmit={submit} noValidate>
        <div class="spec-fields">{leading.map(draw)}</div>
        <details>
          <summary>More settings {foldedSet > 0 && <small>{foldedSet} set</small>}</summary>
          <div class="spec-fields">{folded.map(draw)}</div>
        </details>
        <div class="start">
          <ErrorNotice error={overall ? { message: overall } : start.error} />
          <button type="submit" class="primary" aria-disabled={start.busy}>
            {start.busy ? "Checking…" : "Start run"}
          </button>
          <small class="aside">A blank field takes its default.</small>
        </div>
        <ModelNames id="model-names" />
        {kind === "eval" && <EvalNames id="eval-names" />}
        <datalist id="dataset-names">
          {names.map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
      </form>
      <RequestPreview spec={spec} unreadable={unreadable} />
    </div>
  );
}

/** Not `randomUUID`, which a page served over plain HTTP to another machine does not have. */
function randomKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
