import { dirname } from "node:path";
import { parse } from "yaml";
import { applyOverrides } from "../../app/config/overrides.ts";
import { isRecord } from "../../domain/collections.ts";
import { pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { decodeText } from "../../domain/text/decode.ts";
import type { ServerConnection } from "./context.ts";
import { localFilePath, readLocalFile, uploadFile } from "./local-files.ts";

export type RawSpec = Record<string, unknown>;

export interface SpecFile {
  readonly spec: RawSpec;
  /** The local file that `dataset` names, if it does not name a stored dataset. */
  readonly datasetFile?: string;
  /** The local file that `test_dataset` names, if it does not name a stored dataset. */
  readonly testFile?: string;
  /** The entries of `evals`. A mapping becomes a `SpecFile`, as it may name local files. Others are sent unchanged. */
  readonly evals?: readonly (SpecFile | { readonly value: unknown })[];
}

/** Reads a YAML or JSON spec. Paths in it are relative to the file, and paths in overrides to the working folder. */
export async function readSpec(path: string, overrides: readonly string[] = []): Promise<SpecFile> {
  const parsed = await readMapping(path);
  const spec = applyOverrides(parsed, overrides);
  const folderOf = (key: string): string =>
    overrides.some((each) => each.startsWith(`${key}=`)) ? "." : dirname(path);
  return {
    spec,
    datasetFile: localFilePath(spec.dataset, folderOf("dataset")),
    testFile: localFilePath(spec.test_dataset, folderOf("test_dataset")),
    evals: Array.isArray(spec.evals) ? await readEvals(spec.evals, folderOf("evals")) : undefined,
  };
}

/**
 * Reads a list of evals. Each entry is a name, an inline eval, or the path of an eval spec whose `model` is ignored.
 */
export function readEvals(entries: readonly unknown[], folder: string): Promise<SpecFile["evals"]> {
  return Promise.all(
    entries.map(async (parsed) => {
      if (isRecord(parsed)) return { spec: parsed, datasetFile: localFilePath(parsed.dataset, folder) };
      const path = typeof parsed === "string" && /\.(ya?ml|json)$/i.test(parsed) && localFilePath(parsed, folder);
      if (!path) return { value: parsed };
      const { kind: _, model: __, ...spec } = await readMapping(path);
      return { spec, datasetFile: localFilePath(spec.dataset, dirname(path)) };
    }),
  );
}

export function withModel(file: SpecFile, model: string): SpecFile {
  return { ...file, spec: { ...file.spec, model } };
}

/** Uploads a spec's local files, since a server never reads a path, and returns the spec with dataset references. */
export async function uploadSpecFiles(connection: ServerConnection, file: SpecFile): Promise<RawSpec> {
  const evals: unknown[] = [];
  for (const each of file.evals ?? [])
    evals.push("spec" in each ? await uploadSpecFiles(connection, each) : each.value);
  const spec: RawSpec = { ...file.spec, ...(file.evals && { evals }) };
  for (const [key, path] of Object.entries({ dataset: file.datasetFile, test_dataset: file.testFile })) {
    if (path === undefined) continue;
    const dataset = await uploadFile(connection, path);
    connection.output.note(`Added ${path} as ${pinnedRef(dataset)} (${dataset.rows} rows)`);
    spec[key] = pinnedRef(dataset);
  }
  return spec;
}

async function readMapping(path: string): Promise<RawSpec> {
  const bytes = await readLocalFile(path);
  let value: unknown;
  try {
    value = parse(decodeText(bytes));
  } catch (cause) {
    const reason = messageOf(cause).trimEnd();
    // The parser's message quotes the line, in which a no-break space looks like an ordinary one.
    const advice = reason.includes("\u00a0") ? "\nThat has a no-break space, as web pages do. Type a plain one." : "";
    throw new TunesmithError("invalid_spec", `${path} is not valid YAML. ${reason}${advice}`, { cause });
  }
  if (isRecord(value)) return value;
  throw new TunesmithError("invalid_spec", `${path} must hold a run's keys and values, such as \`dataset: tickets\`.`);
}
