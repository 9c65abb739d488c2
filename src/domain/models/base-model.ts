export const BUILTIN_TINY = "builtin/tiny";

/** Identifies pretrained weights and their tokenizer, after the user's model name has been resolved. */
export interface BaseModel {
  /** A Hub id, an absolute folder path or `builtin/tiny`. On Tinker, a Hub id may end in a variant suffix. */
  readonly source: string;
  /** A Hub commit. Absent for folders, and for Hub models that are not pinned yet. */
  readonly revision?: string;
}

/**
 * Removes a Tinker variant suffix, such as the one in `owner/name:peft:262144` that selects a longer context. Only
 * Tinker needs the suffix: the tokenizer and the weights are those of `owner/name`.
 */
export function withoutVariant(source: string): string {
  return /^(\w[\w.-]*\/\w[\w.-]*)(:[\w.-]+)+$/.exec(source)?.[1] ?? source;
}
