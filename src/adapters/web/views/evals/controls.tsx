import "./evals.css";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RunPair } from "../../../../domain/evaluation/comparison/comparison.ts";
import type { EvalExportFormat } from "../../../../domain/evaluation/exports/eval-report.ts";
import { formatCount } from "../../../../domain/text/quantities.ts";
import type { ApiMethods } from "../../../client/api-methods.ts";
import { client, saveFile } from "../../api.ts";
import { useAction } from "../../hooks.ts";
import { navigate } from "../../router.ts";
import { drawOptions, Field } from "../../ui/forms.tsx";
import { ErrorNotice } from "../../ui/notices.tsx";
import { type EvalRun, tasksOf } from "./eval-runs.ts";

const FORMATS = {
  html: { label: "HTML", extension: "html" },
  markdown: { label: "Markdown", extension: "md" },
  csv: { label: "CSV", extension: "csv" },
  jsonl: { label: "JSONL", extension: "jsonl" },
  junit: { label: "JUnit", extension: "xml" },
};

interface ExportButtonsProps {
  /** The name of the saved file, without an extension. */
  readonly name: string;
  readonly formats: readonly EvalExportFormat[];
  readonly load: (api: ApiMethods, format: EvalExportFormat) => AsyncIterable<Uint8Array>;
}

export function ExportButtons({ name, formats, load }: ExportButtonsProps): VNode {
  const save = useAction((format: EvalExportFormat) =>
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

export interface FilterOption {
  readonly value: string;
  readonly label: string;
  readonly count?: number;
}

interface FilterButtonsProps {
  readonly label: string;
  readonly choices: readonly FilterOption[];
  readonly chosen: string;
  readonly choose: (value: string) => void;
}

/** A filter shown as a row of toggle buttons, each with its number of items. */
export function FilterButtons({ label, choices, chosen, choose }: FilterButtonsProps): VNode {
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

/** Lets the user choose a scorer. Shows nothing if there is only one. */
export function ScorerButtons({
  scorers,
  ...choice
}: { scorers: readonly string[] } & Pick<FilterButtonsProps, "chosen" | "choose">): VNode | null {
  if (scorers.length < 2) return null;
  return <FilterButtons label="Scorer" choices={scorers.map((value) => ({ value, label: value }))} {...choice} />;
}

export function PairPicker({ runs, suggested }: { runs: readonly EvalRun[]; suggested: RunPair }): VNode {
  const [picked, setPicked] = useState<Partial<RunPair>>({});
  const pair = { ...suggested, ...picked };

  const side = (label: string, name: keyof RunPair): VNode => (
    <Field label={label}>
      <select
        required
        value={pair[name]}
        onChange={({ currentTarget }) => setPicked({ ...picked, [name]: currentTarget.value })}
      >
        <option value="">Choose a run</option>
        {tasksOf(runs).map((task) => (
          <optgroup key={task.name + task.dataset} label={task.name}>
            {drawOptions(task.runs.map(({ id, spec }) => [id, `${id} · ${spec.model}`]))}
          </optgroup>
        ))}
      </select>
    </Field>
  );
  const compare = (event: Event): void => {
    event.preventDefault();
    navigate("/compare", pair);
  };

  return (
    <form class="toolbar pair-picker" onSubmit={compare}>
      {side("Baseline", "baseline")}
      {side("Candidate", "candidate")}
      <button type="submit" disabled={pair.baseline === pair.candidate}>
        Compare
      </button>
    </form>
  );
}
