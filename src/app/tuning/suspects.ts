import { inject, injectable } from "inversify";
import { countsOf } from "../../domain/collections.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { mapWithPauses } from "../../domain/event-loop.ts";
import type { Page, PageRequest } from "../../domain/page.ts";
import type { Run } from "../../domain/runs/run.ts";
import type { DoubtedRow } from "../../domain/tuning/classifier/suspects.ts";
import { findSuspects } from "../../domain/tuning/classifier/suspects.ts";
import type { Example } from "../../domain/tuning/example.ts";
import { classesOf } from "../../domain/tuning/example.ts";
import { holderOf } from "../../domain/tuning/trial.ts";
import type { Suspect } from "../../domain/tuning/tune-result.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { TOKENS } from "../tokens.ts";
import { classifierOptions, linear } from "./candidates/linear.ts";
import type { Race } from "./race/race.ts";
import { usableSeconds } from "./race/time-plan.ts";

/** Finds and lists the training rows of a classification task that are probably mislabelled. */
@injectable()
export class Suspects {
  constructor(
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(TOKENS.runStore) private readonly runs: RunStore,
  ) {}

  /** Ranks and stores the suspects, and returns their number. Null for another task, or if there is no time. */
  async find(race: Race): Promise<number | null> {
    const { spec, run, data, budget } = race;
    const best = holderOf(race.standings.trials, "candidate", linear.name);
    if (spec.task !== "classification" || usableSeconds(race) < Math.max(0.5, best?.fit_seconds ?? 0) / 2) return null;
    budget.show("looking for mislabelled rows");
    const examples = [...data.train, ...data.validation];
    const features = best?.model.tuned?.predictor ?? { type: "classifier", embedders: [] };
    const inputs = await race.embeddings.inputsOf(features, examples);
    const end = budget.elapsed + 0.7 * usableSeconds(race);
    const ranked = await findSuspects(
      await mapWithPauses(inputs, (input, at) => ({ ...input, labels: classesOf(examples[at] as Example, spec) })),
      classifierOptions(spec),
      { seed: spec.seed, signal: run.signal, secondsLeft: () => end - budget.elapsed },
    );
    const suspects = withoutUnlearnedClasses(ranked, examples).map(
      ({ index: at, likely, probability, given_probability }, index): Suspect => {
        const { id, line, text, target } = examples[at] as Example;
        const input = text.slice(0, SHOWN_CHARACTERS);
        return {
          index,
          row_id: id,
          line,
          input,
          label: target,
          likely,
          probability,
          label_probability: given_probability,
        };
      },
    );
    await this.artifacts.write(fileOf(run.id), JSON.stringify(suspects));
    return suspects.length;
  }

  async list(id: string, { limit, cursor }: PageRequest): Promise<Page<Suspect>> {
    const run = await this.runs.find(id);
    if (run?.kind !== "tune") throw new TunesmithError("not_found", `There is no tune run "${id}".`);
    if (typeof run.result?.suspects !== "number") {
      throw new TunesmithError("conflict", `Run ${id} has no suspects, because ${whyNone(run)}.`);
    }
    const all: Suspect[] = JSON.parse(new TextDecoder().decode(await this.artifacts.read(fileOf(id))));
    const first = cursor === undefined ? 0 : Number(cursor) + 1;
    if (!Number.isInteger(first) || first < 0)
      throw new TunesmithError("invalid_request", "The cursor is not one of this list.");
    return {
      data: all.slice(first, first + limit),
      next_cursor: first + limit < all.length ? String(first + limit - 1) : null,
    };
  }
}

/**
 * Keeps the rows whose likely label beats their own. If nearly all rows of a class are doubted, as with a very rare
 * class, the classifier has failed to learn it, and that says nothing about those rows.
 */
function withoutUnlearnedClasses(ranked: readonly DoubtedRow[], examples: readonly Example[]): DoubtedRow[] {
  const labelOf = ({ index }: DoubtedRow): string => (examples[index] as Example).target;
  const outvoted = ranked.filter(({ probability, given_probability }) => probability > given_probability);
  const [doubted, all] = [countsOf(outvoted.map(labelOf)), countsOf(examples.map(({ target }) => target))];
  return outvoted.filter((row) => (doubted.get(labelOf(row)) ?? 0) < 0.75 * (all.get(labelOf(row)) ?? 0));
}

const SHOWN_CHARACTERS = 1000;

function fileOf(run: string): string {
  return `runs/${run}/suspects.json`;
}

function whyNone({ spec, result, status }: Run<"tune">): string {
  if (spec.task !== "classification") return `only labels are checked, and its task is ${spec.task}`;
  if (result && !result.learned) return "its models could not be shown to beat chance";
  return result ? "it had no time left to look for them. Give it more minutes" : `it is ${status}`;
}
