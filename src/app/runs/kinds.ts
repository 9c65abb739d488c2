import { injectable, multiInject, type ServiceIdentifier } from "inversify";
import type { PinnedModels } from "../../domain/models/pinned-model.ts";
import type { RunKindName } from "../../domain/runs/kind-names.ts";
import type { RunResult, StoredSpec } from "../../domain/runs/run.ts";
import type { ParsedSpec } from "../../domain/runs/spec-schemas.ts";
import type { ItemProcessor } from "./item-processor.ts";
import type { RunContext, WorkerRunContext } from "./run-context.ts";

export interface PreparedRun<Spec> {
  /** The spec with every default filled in and every version pinned. */
  readonly spec: Spec;
  readonly models: PinnedModels;
  readonly warnings: readonly string[];
}

/** Checks and pins the spec of another run, such as an eval of a checkpoint, without starting it. */
export type RunSpecChecker = (spec: object) => Promise<PreparedRun<StoredSpec>>;

/** One kind of long work. Queueing, events, cancelling and recovery are the same for every kind. */
export interface RunKind<Kind extends RunKindName = RunKindName> {
  readonly name: Kind;
  readonly idPrefix: string;
  /** Checks all that can be checked before work starts. If it throws, no run is made. */
  prepare(spec: ParsedSpec<Kind>, checkSpec: RunSpecChecker): Promise<PreparedRun<StoredSpec<Kind>>>;
  /** Does the run's work. It is called again after any interruption, and carries on from the saved progress. */
  execute(spec: StoredSpec<Kind>, run: RunContext): Promise<RunResult<Kind>>;
  /** For a kind whose work can be sharded: opens what another worker needs to process the run's items. */
  openProcessor?(spec: StoredSpec<Kind>, run: WorkerRunContext): Promise<ItemProcessor>;
  /** Whether a run that succeeded with this result left failed work, which resuming it would try again. */
  isIncomplete?(result: RunResult<Kind>): boolean;
}

export const RUN_KIND: ServiceIdentifier<RunKind> = Symbol("RunKind");

/** The kinds of run that the composition root has bound. */
@injectable()
export class RunKinds {
  constructor(@multiInject(RUN_KIND) private readonly kinds: readonly RunKind[]) {}

  named(name: RunKindName): RunKind {
    const kind = this.kinds.find((each) => each.name === name);
    if (!kind) throw new Error(`No run kind "${name}" is bound in the container.`);
    return kind;
  }
}
