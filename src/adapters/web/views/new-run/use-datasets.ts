import { useResource } from "../../hooks.ts";

/** What the pickers offer. The columns are unknown for a dataset that is not listed, which can still be typed. */
export function useDatasets(chosen: string): { names: string[]; columns: readonly string[] | undefined } {
  const listed = useResource((api) => api.datasets().page({ limit: 1000 }), []).data?.data ?? [];
  const dataset = listed.find(({ name, version }) => [name, `${name}@${version}`].includes(chosen.trim()));
  return { names: [...new Set(listed.map(({ name }) => name))], columns: dataset?.columns };
}
