/** A grading program's score for one sample. When the score is null, `reason` says why. */
export interface GraderScore {
  readonly score: number | null;
  readonly reason?: string;
}

export interface Grader {
  /**
   * Gives a null score if the program crashes, times out or prints an unreadable answer. Rejects with `invalid_config`
   * if the program cannot start at all, and with the signal's reason once aborted.
   */
  grade(sample: Readonly<Record<string, unknown>>, signal?: AbortSignal): Promise<GraderScore>;
  close(): Promise<void>;
}

/** The grading programs that the user has configured. A request can choose one by name, but cannot supply its own. */
export interface GraderRegistry {
  readonly names: readonly string[];
  open(name: string): Grader;
}
