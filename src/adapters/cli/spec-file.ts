import { statSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { parse } from "yaml";
import { applyOverrides } from "../../app/config/overrides.ts";
import { isRecord } from "../../domain/collections.ts";
import { pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { decodeText } from "../../domain/text/decode.ts";
import type { Connection } from "./context.ts";
import { openFile, uploadFile } from "./local-files.ts";

export type Spec = Record<string, unknown>;

export interface SpecFile {
  readonly spec: Spec;
  /** The local file that `dataset` names, if it does not name a stored dataset. */
  readonly datasetFile?: string;
  /** The same for `test_dataset`. */
  readonly testFile?: string;
  /** The entries of `evals`, which can have local files of their own. Only mappings are `SpecFile`s. */
  readonly evals?: readonly (SpecFile | { readonly written: unknown })[];
}

/** Reads YAML or JSON. A path in the file is relative to it, and one in an override to the working folder. */
export async function readSpec(path: string, overrides: readonly string[] = []): Promise<SpecFile> {
  const written = await readMapping(path);
  const spec = applyOverrides(written, overrides);
  const folderOf = (key: string): string =>
    overrides.some((each) => each.startsWith(`${key}=`)) ? "." : dirname(path);
  return {
    spec,
    datasetFile: localFile(spec.dataset, folderOf("dataset")),
    testFile: localFile(spec.test_dataset, folderOf("test_dataset")),
    evals: Array.isArray(spec.evals) ? await readEvals(spec.evals, folderOf("evals")) : undefined,
  };
}

/** Each is a name, an eval's keys, or the path of an eval spec, whose own model is set aside. */
export function readEvals(entries: readonly unknown[], folder: string): Promise<SpecFile["evals"]> {
  return Promise.all(
    entries.map(async (written) => {
      if (isRecord(written)) return { spec: written, datasetFile: localFile(written.dataset, folder) };
      const path = typeof written === "string" && /\.(ya?ml|json)$/i.test(written) && localFile(written, folder);
      if (!path) return { written };
      const { kind: _, model: __, ...spec } = await readMapping(path);
      return { spec, datasetFile: localFile(spec.dataset, dirname(path)) };
    }),
  );
}

export function withModel(file: SpecFile, model: string): SpecFile {
  return { ...file, spec: { ...file.spec, model } };
}

/** The spec as a server takes it: a server never reads a path, so the file goes first. */
export async function uploadDataset(connection: Connection, file: SpecFile): Promise<Spec> {
  const evals: unknown[] = [];
  for (const each of file.evals ?? [])
    evals.push("spec" in each ? await uploadDataset(connection, each) : each.written);
  const spec: Spec = { ...file.spec, ...(file.evals && { evals }) };
  for (const [key, path] of Object.entries({ dataset: file.datasetFile, test_dataset: file.testFile })) {
    if (path === undefined) continue;
    const dataset = await uploadFile(connection, path);
    connection.output.note(`Added ${path} as ${pinnedRef(dataset)} (${dataset.rows} rows)`);
    spec[key] = pinnedRef(dataset);
  }
  return spec;
}

async function readMapping(path: string): Promise<Spec> {
  const file = await openFile(path);
  const bytes = await file.readFile().finally(() => file.close());
  let value: unknown;
  try {
    value = parse(decodeText(bytes));
  } catch (cause) {
    const reason = messageOf(cause).trimEnd();
    // The reason quotes the line, where one looks like any other space.
    const advice = reason.includes("\u00a0") ? "\nThat has a no-break space, as web pages do. Type a plain one." : "";
    throw new TunesmithError("invalid_spec", `${path} is not valid YAML. ${reason}${advice}`, { cause });
  }
  if (isRecord(value)) return value;
  throw new TunesmithError("invalid_spec", `${path} must hold a run's keys and values, such as \`dataset: tickets\`.`);
}

/** A dataset's name has no slash, so anything with one is a path, even if it is a wrong one. */
export function localFile(dataset: unknown, folder: string): string | undefined {
  if (typeof dataset !== "string") return undefined;
  const path = isAbsolute(dataset) ? dataset : join(folder, dataset);
  return /[\\/]/.test(dataset) || statSync(path, { throwIfNoEntry: false })?.isFile() ? path : undefined;
}
