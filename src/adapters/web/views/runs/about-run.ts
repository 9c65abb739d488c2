import { isTrainingKind } from "../../../../domain/runs/kind-names.ts";
import type { Run } from "../../../../domain/runs/run.ts";

export const isTraining = ({ kind }: Run): boolean => isTrainingKind(kind);

/** An eval or a pipeline that succeeded can still try its failed rows again. */
export function canResume({ status, result }: Run): boolean {
  const { failed = 0 } = (result?.counts ?? {}) as { failed?: number };
  return status === "failed" || status === "cancelled" || failed > 0;
}

/** The view of a run's results, for the kinds that have one of their own. */
export function resultsPath({ id, kind }: Run): string | undefined {
  return { eval: `/evals/${id}`, analysis: `/analysis/${id}` }[kind];
}

const text = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

export const modelOf = ({ spec }: Run): string | undefined => text(spec.base_model ?? spec.model);

/** As `name@version`. A pipeline's is the one that it wrote. */
export const datasetOf = ({ spec, result }: Run): string | undefined => text(result?.dataset ?? spec.dataset);

export const noteOf = ({ note, spec }: Run): string | undefined => note ?? text(spec.note);
