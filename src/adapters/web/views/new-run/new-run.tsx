import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { isKindName, type RunKindName } from "../../../../domain/runs/kind-names.ts";
import { useResource } from "../../hooks.ts";
import { setQuery, useRoute } from "../../router.ts";
import { ResourceView } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { draftOf, shortName } from "./draft.ts";
import { fieldsOf, type RunSpecOpenApi } from "./fields.ts";
import { RUN_KIND_FORMS } from "./kinds.ts";
import { SpecForm } from "./spec-form.tsx";
import "./new-run.css";

export function NewRun(): VNode {
  const { kind: wanted = "", tab: _, ...given } = useRoute().query;
  const kind = isKindName(wanted) ? wanted : "sft";
  const openApi = useResource((api) => api.openApi() as Promise<RunSpecOpenApi>, []);
  return (
    <Page title="New run" subtitle={RUN_KIND_FORMS[kind].purpose}>
      <KindPicker chosen={kind} />
      <ResourceView resource={openApi}>
        {(document) => <SpecEditor key={JSON.stringify(given)} document={document} kind={kind} given={given} />}
      </ResourceView>
    </Page>
  );
}

function KindPicker({ chosen }: { chosen: RunKindName }): VNode {
  return (
    <fieldset class="kind-picker">
      <legend class="visually-hidden">Kind of run</legend>
      {Object.entries(RUN_KIND_FORMS).map(([kind, { label }]) => (
        <label key={kind}>
          <input
            type="radio"
            class="covers-label"
            name="kind"
            checked={kind === chosen}
            onChange={() => setQuery({ kind })}
          />
          {label} <code>{kind}</code>
        </label>
      ))}
    </fieldset>
  );
}

interface SpecEditorProps {
  readonly document: RunSpecOpenApi;
  readonly kind: RunKindName;
  /** The field values given in the URL's query. */
  readonly given: Readonly<Record<string, string | undefined>>;
}

/** Keeps the typed text outside `SpecForm`, so that it survives a change of run kind. */
function SpecEditor({ document, kind, given }: SpecEditorProps): VNode {
  const [edits, setEdits] = useState<Record<string, string>>({});
  const fields = fieldsOf(document, kind);
  const draft = draftOf(fields, { ...RUN_KIND_FORMS[kind].initialText, ...given, ...edits });
  const edit = (key: string, text: string): void => setEdits((earlier) => ({ ...earlier, [shortName(key)]: text }));
  return <SpecForm key={kind} kind={kind} fields={fields} draft={draft} onEdit={edit} />;
}
