import { isKindName, type KindName } from "../../../../domain/runs/kind-names.ts";
import "./new-run.css";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useResource } from "../../hooks.ts";
import { setQuery, useRoute } from "../../router.ts";
import { Loaded } from "../../ui/loaded.tsx";
import { Page } from "../../ui/page.tsx";
import { draftOf, shortName } from "./draft.ts";
import { fieldsOf, type OpenApiDocument } from "./fields.ts";
import { KINDS } from "./kinds.ts";
import { SpecForm } from "./spec-form.tsx";

export function NewRun(): VNode {
  const { kind: wanted = "", tab: _, ...given } = useRoute().query;
  const kind = isKindName(wanted) ? wanted : "sft";
  const openApi = useResource((api) => api.openApi() as Promise<OpenApiDocument>, []);
  return (
    <Page title="New run" subtitle={KINDS[kind].purpose}>
      <KindPicker chosen={kind} />
      <Loaded resource={openApi}>
        {(document) => <Editor key={JSON.stringify(given)} document={document} kind={kind} given={given} />}
      </Loaded>
    </Page>
  );
}

function KindPicker({ chosen }: { chosen: KindName }): VNode {
  return (
    <fieldset class="kind-picker">
      <legend class="visually-hidden">Kind of run</legend>
      {Object.entries(KINDS).map(([kind, { label }]) => (
        <label key={kind}>
          <input type="radio" name="kind" checked={kind === chosen} onChange={() => setQuery({ kind })} />
          {label} <code>{kind}</code>
        </label>
      ))}
    </fieldset>
  );
}

interface EditorProps {
  readonly document: OpenApiDocument;
  readonly kind: KindName;
  /** What the link asked for. */
  readonly given: Readonly<Record<string, string | undefined>>;
}

/** Holds what was typed outside the form, so that it survives a change of kind. */
function Editor({ document, kind, given }: EditorProps): VNode {
  const [edits, setEdits] = useState<Record<string, string>>({});
  const fields = fieldsOf(document, kind);
  const draft = draftOf(fields, { ...KINDS[kind].starters, ...given, ...edits });
  const edit = (key: string, text: string): void => setEdits((earlier) => ({ ...earlier, [shortName(key)]: text }));
  return <SpecForm key={kind} kind={kind} fields={fields} draft={draft} onEdit={edit} />;
}
