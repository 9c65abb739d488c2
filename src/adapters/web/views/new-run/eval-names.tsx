import type { VNode } from "preact";
import { useResource } from "../../hooks.ts";

export function EvalNames({ id }: { id: string }): VNode {
  const evals = useResource((api) => api.evals().page({ limit: 1000 }), []).data?.data ?? [];
  return (
    <datalist id={id}>
      {evals.map(({ name, description }) => (
        <option key={name} value={name}>
          {description}
        </option>
      ))}
    </datalist>
  );
}
