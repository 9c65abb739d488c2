export const BUILTIN_TINY = "builtin/tiny";

/** Pretrained weights and their tokenizer, once a user's name for them has been resolved. */
export interface BaseModel {
  /** A Hub id, which on Tinker may end in a variant, an absolute folder or `builtin/tiny`. */
  readonly source: string;
  /** A Hub commit. Absent for folders, and for Hub models that are not pinned yet. */
  readonly revision?: string;
}

/**
 * Tinker serves some models in variants, such as `owner/name:peft:262144` for a longer context. The variant matters
 * to that server alone: the tokenizer and the weights are those of `owner/name`. Any other source is left as it is.
 */
export function withoutVariant(source: string): string {
  return /^(\w[\w.-]*\/\w[\w.-]*)(:[\w.-]+)+$/.exec(source)?.[1] ?? source;
}
