import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import { cursorFrom, type Page, type PageRequest } from "../../../domain/page.ts";
import { firstIndexOf, type RolloutSample, rolloutSampleSchema } from "../../../domain/training/rl/rollout-sample.ts";
import { Runs } from "../../runs/runs.ts";

@injectable()
export class StoredRollouts {
  constructor(@inject(Runs) private readonly runs: Runs) {}

  async ofStep(id: string, step: number, { limit, cursor }: PageRequest): Promise<Page<RolloutSample>> {
    const { spec, kind } = await this.runs.get(id);
    if (kind !== "grpo" && kind !== "distill") {
      throw new TunesmithError(
        "invalid_request",
        `${id} is a run of kind ${kind}. Only grpo and distill have rollouts.`,
      );
    }
    const first = firstIndexOf(step, spec);
    // Fetch one extra sample to find out whether the step has another page.
    const page = await this.runs.samples(id, { limit: limit + 1, cursor: cursor ?? cursorFrom(first) });
    const found = page.data.filter((sample) => sample.step === step).map((sample) => rolloutSampleSchema.parse(sample));
    return { data: found.slice(0, limit), next_cursor: found.length > limit ? String(found[limit - 1]?.index) : null };
  }
}
