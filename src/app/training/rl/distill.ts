import { inject, injectable } from "inversify";
import { knownMean } from "../../../domain/statistics/moments.ts";
import type { Metrics } from "../../../domain/training/metrics.ts";
import type { DistillResult, DistillSpec, TaughtSpec } from "../../../domain/training/rl/distill-spec.ts";
import { logprobGaps, withKlPenalty } from "../../../domain/training/rl/policy-datum.ts";
import type { Resolved } from "../../../domain/training/training-spec.ts";
import { Models } from "../../models/models.ts";
import type { CheckSpec, PreparedRun, RunKind } from "../../runs/kinds.ts";
import type { RunContext } from "../../runs/run-context.ts";
import { Training } from "../training.ts";
import { type OnPolicyMethod, OnPolicyTraining } from "./on-policy.ts";
import { type Marked, openTeacher, pinTeacher } from "./teacher.ts";

const UNREAD_WARNING =
  "Some replies did not fit in the teacher's context. Their ends are not trained on; teacher_unread_tokens counts them.";

/** On-policy distillation: the student writes, and each token gains or loses by how much likelier a teacher finds it. */
@injectable()
export class DistillKind implements RunKind<"distill"> {
  readonly name = "distill";
  readonly idPrefix = "e";

  constructor(
    @inject(Training) private readonly training: Training,
    @inject(OnPolicyTraining) private readonly onPolicy: OnPolicyTraining,
    @inject(Models) private readonly models: Models,
  ) {}

  prepare(written: DistillSpec, checkSpec: CheckSpec): Promise<PreparedRun<Resolved<TaughtSpec>>> {
    return this.training.prepare(written, checkSpec, async (pinned) => {
      const { model } = pinned;
      const { spec, warnings } = await this.onPolicy.prepare(pinned);
      const teacher = await pinTeacher(spec, model, this.models);
      return {
        spec: { ...spec, ...teacher.settings },
        models: { [spec.base_model]: model.pinned, [teacher.settings.teacher]: teacher.pinned },
        warnings: [...warnings, ...teacher.warnings],
      };
    });
  }

  async execute(spec: Resolved<TaughtSpec>, run: RunContext): Promise<DistillResult> {
    const model = await this.training.baseModel(spec, run);
    const teacher = await openTeacher(spec, this.models, run);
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
      const { metrics, ...trained } = await this.onPolicy.train(spec, model, method, run);
      return {
        ...trained,
        teacher_kl: metrics.teacher_kl ?? null,
        initial_test_teacher_kl: (await run.metricsAt(0))?.["test/teacher_kl"] ?? null,
        test_teacher_kl: metrics["test/teacher_kl"] ?? null,
      };
    } finally {
      await teacher.close();
    }
  }
}

function metricsOf({ data, logprobs, unread }: Marked): Metrics {
  return { teacher_kl: knownMean(logprobGaps(data, logprobs)), teacher_unread_tokens: unread };
}
