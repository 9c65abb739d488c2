import { type ErrorCode, TunesmithError } from "../../domain/errors.ts";
import type { Run } from "../../domain/runs/run.ts";

export const EXIT = {
  ok: 0,
  failed: 1,
  badInput: 2,
  unreachable: 3,
  regressed: 4,
  inconclusive: 5,
  cancelled: 130,
} as const;

const EXIT_BY_CODE: Readonly<Record<string, number>> = {
  server_unreachable: EXIT.unreachable,
  hub_unreachable: EXIT.unreachable,
  provider_failed: EXIT.failed,
  backend_crashed: EXIT.failed,
  disk_full: EXIT.failed,
  rate_limited: EXIT.failed,
  queue_full: EXIT.failed,
  internal: EXIT.failed,
} satisfies Partial<Record<ErrorCode | "internal", number>>;

/** A run that a command waited for ended without a result. */
export class RunStopped extends Error {
  constructor(readonly run: Run) {
    super(
      run.status === "cancelled"
        ? `${run.id} was cancelled. Carry on with: tunesmith ${["eval", "pipeline"].includes(run.kind) ? run.kind : "train"} resume ${run.id}`
        : `${run.id} failed. ${run.error?.message ?? ""}`,
    );
  }
}

/** A check has printed its result, and the result is a failure. */
export class CheckFailed extends Error {
  constructor(readonly exitCode: number = EXIT.failed) {
    super();
  }
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof RunStopped) return error.run.status === "cancelled" ? EXIT.cancelled : EXIT.failed;
  if (error instanceof TunesmithError) return EXIT_BY_CODE[error.code] ?? EXIT.badInput;
  return EXIT.failed;
}
