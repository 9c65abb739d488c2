import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RunPair } from "../../../../domain/evaluation/comparison/comparison.ts";
import { navigate } from "../../router.ts";
import { Field } from "../../ui/field.tsx";
import { type EvalRun, tasksOf } from "./eval-runs.ts";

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
            {task.runs.map(({ id, spec }) => (
              <option key={id} value={id}>
                {id} · {spec.model}
              </option>
            ))}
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
