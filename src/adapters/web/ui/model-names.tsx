import type { VNode } from "preact";
import { useResource } from "../hooks.ts";

/** Suggestions for the inputs whose `list` is this id. They are not a closed set, since any Hub id is a model too. */
export function ModelNames({ id }: { id: string }): VNode {
  const models = useResource((api) => api.models(), []).data ?? [];
  const checkpointBases = models.filter(({ created }) => created > 0).map(({ source }) => source);
  const names = new Set([...models.map((model) => model.id), ...checkpointBases]);
  return (
    <datalist id={id}>
      {[...names].map((name) => (
        <option key={name} value={name} />
      ))}
    </datalist>
  );
}
