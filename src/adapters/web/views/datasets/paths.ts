import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";

export function refOf({ name, version }: Dataset): string {
  return `${name}@${version}`;
}

/** The dataset's view. After `/v1`, its route. */
export function datasetPath(ref: string): string {
  return `/datasets/${encodeURIComponent(ref).replace("%40", "@")}`;
}
