import type { EvalFormat } from "../../../../domain/evaluation/exports/eval-report.ts";
import type { ApiMethods } from "../../../client/api-methods.ts";
import "./evals.css";
import type { VNode } from "preact";
import { formatCount } from "../../../../domain/text/quantities.ts";
import { client, saveFile } from "../../api.ts";
import { useAction } from "../../hooks.ts";
import { ErrorNotice } from "../../ui/loaded.tsx";

const FORMATS = {
  html: { label: "HTML", extension: "html" },
  markdown: { label: "Markdown", extension: "md" },
  csv: { label: "CSV", extension: "csv" },
  jsonl: { label: "JSONL", extension: "jsonl" },
  junit: { label: "JUnit", extension: "xml" },
};

interface ExportsProps {
  /** The file's, without an extension. */
  readonly name: string;
  readonly formats: readonly EvalFormat[];
  readonly load: (api: ApiMethods, format: EvalFormat) => AsyncIterable<Uint8Array>;
}

export function Exports({ name, formats, load }: ExportsProps): VNode {
  const save = useAction((format: EvalFormat) =>
    saveFile(`${name}.${FORMATS[format].extension}`, load(client(), format)),
  );
  return (
    <>
      <fieldset class="choices exports">
        <legend>{save.busy ? "Exporting…" : "Export"}</legend>
        {formats.map((format) => (
          <button key={format} type="button" onClick={() => save.run(format)}>
            {FORMATS[format].label}
          </button>
        ))}
      </fieldset>
      <ErrorNotice error={save.error} />
    </>
  );
}

export interface Choice {
  readonly value: string;
  readonly label: string;
  readonly count?: number;
}

interface ChoicesProps {
  readonly label: string;
  readonly choices: readonly Choice[];
  readonly chosen: string;
  readonly choose: (value: string) => void;
}

/** A filter that shows all its values at once, with how many items each has. */
export function Choices({ label, choices, chosen, choose }: ChoicesProps): VNode {
  return (
    <fieldset class="choices">
      <legend>{label}</legend>
      {choices.map(({ value, label, count: items }) => (
        <button key={value} type="button" aria-pressed={value === chosen} onClick={() => choose(value)}>
          {label} {items !== undefined && <small>{formatCount(items)}</small>}
        </button>
      ))}
    </fieldset>
  );
}

/** Draws nothing where there is no choice. */
export function ScorerChoices({
  scorers,
  ...choice
}: { scorers: readonly string[] } & Pick<ChoicesProps, "chosen" | "choose">): VNode | null {
  if (scorers.length < 2) return null;
  return <Choices label="Scorer" choices={scorers.map((value) => ({ value, label: value }))} {...choice} />;
}
