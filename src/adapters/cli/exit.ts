import { type ErrorCode, TunesmithError } from "../../domain/errors.ts";
import { isTrainingKind } from "../../domain/runs/kind-names.ts";
import type { Run } from "../../domain/runs/run.ts";
import type { Terminal } from "./output.ts";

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

export function cancelledNote({ command }: Terminal, group: string, id: string): string {
  return `${id} was cancelled. Carry on with: ${command} ${group} resume ${id}`;
}

/** Thrown when a run that a command was waiting for fails or is cancelled. */
export class RunStoppedError extends Error {
  constructor(
    readonly run: Run,
    terminal: Terminal,
  ) {
    super(
      run.status === "cancelled"
        ? cancelledNote(terminal, isTrainingKind(run.kind) ? "train" : run.kind, run.id)
        : `${run.id} failed. ${run.error?.message ?? ""}`,
    );
  }
}

/** Thrown to set a failing exit code after a command has already printed its result. */
export class ExitCodeError extends Error {
  constructor(readonly exitCode: number = EXIT.failed) {
    super();
  }
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof RunStoppedError) return error.run.status === "cancelled" ? EXIT.cancelled : EXIT.failed;
  if (error instanceof TunesmithError) return EXIT_BY_CODE[error.code] ?? EXIT.badInput;
  return EXIT.failed;
}
