/** A PEFT adapter that was trained elsewhere, and is read from its folder or from the Hub each time that it is opened. */
import type { BaseModel } from "./base-model.ts";

/** An adapter and the model that it is applied to. */
export interface PeftAdapter {
  /** A Hub id or an absolute folder path. */
  readonly source: string;
  /** A Hub commit, or for a folder, `sha256-` and the hash of its files. */
  readonly revision: string;
  readonly base: BaseModel;
}

const SCHEME = "peft:";

/**
 * Returns the checkpoint path that stands for an adapter. The path changes whenever the adapter's files do, so whatever
 * is cached under a checkpoint's path is never used for other weights.
 */
export function peftPath({ source, revision, base }: PeftAdapter): string {
  return SCHEME + JSON.stringify({ source, revision, base: { source: base.source, revision: base.revision } });
}

/** The inverse of `peftPath`. Undefined for any other checkpoint. */
export function peftAdapterAt(path: string | undefined): PeftAdapter | undefined {
  return path?.startsWith(SCHEME) ? JSON.parse(path.slice(SCHEME.length)) : undefined;
}

/** A checkpoint's path as it is shown to people. */
export function describeCheckpointPath(path: string): string {
  const adapter = peftAdapterAt(path);
  return adapter ? `${adapter.source}@${adapter.revision}` : path;
}
