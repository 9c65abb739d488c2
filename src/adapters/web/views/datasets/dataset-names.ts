import type { Dataset } from "../../../../domain/data/datasets/dataset.ts";

export function refOf({ name, version }: Dataset): string {
  return `${name}@${version}`;
}

/** Returns the path of a dataset's view in the page. */
export function datasetPath(ref: string): string {
  return `/datasets/${encodeURIComponent(ref).replace("%40", "@")}`;
}

/** Turns a file name into a dataset name that the service accepts. */
export function guessName(filename: string): string {
  return filename
    .replace(/\.\w+$/, "")
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[_.-]+|-+$/g, "")
    .slice(0, 100);
}
