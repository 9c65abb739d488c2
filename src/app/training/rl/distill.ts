import { knownMean } from "../../../domain/statistics/moments.ts";
import type { Metrics } from "../../../domain/training/metrics.ts";
import {
  type DistillResult,
  type DistillSpec,
  distillSpecSchema,
  type TaughtSpec,
} from "../../../domain/training/rl/distill-spec.ts";
import { logprobGaps, withKlPenalty } from "../../../domain/training/rl/policy-datum.ts";
import type { Resolved } from "../../../domain/training/training-spec.ts";
import type { RunKind } from "../../runs/run-kind.ts";
import { type OnPolicyMethod, prepareOnPolicy, trainOnPolicy } from "./on-policy.ts";
import { type Marked, openTeacher, pinTeacher } from "./teacher.ts";

const UNREAD_WARNING =
  "Some replies did not fit in the teacher's context. Their ends are not trained on; teacher_unread_tokens counts them.";

/** On-policy distillation: the student writes, and each token gains or loses by how much likelier a teacher finds it. */
export const distill: RunKind<DistillSpec, Resolved<TaughtSpec>> = {
  idPrefix: "e",
  schema: distillSpecSchema,

  async prepare(written, tools) {
    const { spec, model, warnings } = await prepareOnPolicy(written, tools);
    const teacher = await pinTeacher(spec, model, tools.models);
    return {
      spec: { ...spec, ...teacher.settings },
      models: { [spec.base_model]: model.pinned, [teacher.settings.teacher]: teacher.pinned },
      warnings: [...warnings, ...teacher.warnings],
    };
  },

  async execute(spec, run, tools): Promise<DistillResult> {
    const model = await tools.models.load(await run.model(spec.base_model), run.fetching);
    const teacher = await openTeacher(spec, tools.models, run);
    const penalty = { coefficient: spec.kl_penalty_coef, discount: spec.kl_discount_factor, centred: false };
    const method: OnPolicyMethod = {
      async teach(groups) {
        const marked = await teacher.mark(groups.flat());
        if (marked.unread > 0) await run.warn(UNREAD_WARNING);
        return { data: withKlPenalty(marked.data, marked.logprobs, penalty).data, metrics: metricsOf(marked) };
      },
      measure: async (groups) => metricsOf(await teacher.mark(groups.flat())),
    };
    try {
      const { metrics, ...trained } = await trainOnPolicy(spec, model, method, run, tools);
      return {
        ...trained,
        teacher_kl: metrics.teacher_kl ?? null,
        initial_test_teacher_kl: (await run.metricsAt(0))?.["test/teacher_kl"] ?? null,
        test_teacher_kl: metrics["test/teacher_kl"] ?? null,
      };
    } finally {
      await teacher.close();
    }
  },
};

function metricsOf({ data, logprobs, unread }: Marked): Metrics {
  return { teacher_kl: knownMean(logprobGaps(data, logprobs)), teacher_unread_tokens: unread };
}
