/** A null score has a reason. */
export interface Grade {
  readonly score: number | null;
  readonly reason?: string;
}

export interface Grader {
  /**
   * A crash, a timeout or an unreadable answer is a null score. Rejects with `invalid_config` if the grader cannot
   * start at all, and with the signal's reason once aborted.
   */
  grade(sample: Readonly<Record<string, unknown>>, signal?: AbortSignal): Promise<Grade>;
  close(): Promise<void>;
}

/** The user's own grading programs. A request can only name one. */
export interface GraderRegistry {
  readonly names: readonly string[];
  open(name: string): Grader;
}
