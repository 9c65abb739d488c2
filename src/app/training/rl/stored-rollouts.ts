import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import { cursorFrom } from "../../../domain/page.ts";
import { onPolicySpecSchema } from "../../../domain/training/rl/on-policy-spec.ts";
import { firstIndexOf, type RolloutSample, rolloutSampleSchema } from "../../../domain/training/rl/rollout-sample.ts";
import { Runs } from "../../runs/runs.ts";

const layoutSchema = onPolicySpecSchema.pick({ batch_size: true, group_size: true }).strip();

@injectable()
export class StoredRollouts {
  constructor(@inject(Runs) private readonly runs: Runs) {}

  async ofStep(id: string, step: number, { limit, cursor }: PageRequest): Promise<Page<RolloutSample>> {
    const { spec, kind } = await this.runs.get(id);
    if (!("group_size" in spec)) {
      throw new TunesmithError(
        "invalid_request",
        `${id} is a run of kind ${kind}. Only grpo and distill have rollouts.`,
      );
    }
    const first = firstIndexOf(step, layoutSchema.parse(spec));
    // One more than is asked for tells whether the step goes on.
    const page = await this.runs.samples(id, { limit: limit + 1, cursor: cursor ?? cursorFrom(first) });
    const found = page.data.filter((sample) => sample.step === step).map((sample) => rolloutSampleSchema.parse(sample));
    return { data: found.slice(0, limit), next_cursor: found.length > limit ? String(found[limit - 1]?.index) : null };
  }
}
