import { mapWithPauses, whenEventLoopIsFree } from "../../../domain/event-loop.ts";
import type { Example } from "../../../domain/tuning/example.ts";
import type { FitControls } from "../../../domain/tuning/predictor.ts";
import type { Predictor, PredictorInput } from "../../../domain/tuning/predictor-types.ts";
import { predictionOf } from "../../../domain/tuning/predictor-types.ts";
import type { StoredPredictor } from "../../../domain/tuning/tuned-model.ts";
import { LOCAL_PROVIDER } from "../../config/config.ts";
import type { Race } from "../race/race.ts";
import { isWorthRefitting } from "../race/time-plan.ts";
import type { FittedPredictor, Round, Skipped } from "./candidate.ts";

interface PredictorRecipe<Row> extends Pick<StoredPredictor, "type" | "embedders"> {
  /** What the predictor reads besides embeddings, such as "n-grams". */
  readonly features: string;
  /** The most of the spare time that embedding may take. */
  readonly embeddingShare: number;
  /** Says why the predictor does not suit the training rows, if it does not. */
  objection?(race: Race): string | undefined;
  /** Makes a training row from an example and the predictor's input for it. */
  rowOf(input: PredictorInput, example: Example): Row;
  fit(rows: readonly Row[], controls: FitControls): Promise<Predictor>;
}

const TOO_SLOW: Skipped = { skipped: "too little time to embed the rows" };

/** A round that fits a predictor. Rounds with fewer and smaller embedding models come first. */
export function predictorRound<Row>(recipe: PredictorRecipe<Row>): Round {
  const { type, embedders, features } = recipe;

  async function fitOn(race: Race, examples: readonly Example[], seconds: number): Promise<FittedPredictor> {
    const { run, budget, embeddings, data } = race;
    const end = budget.elapsed + seconds;
    const inputs = await embeddings.inputsOf(recipe, examples);
    const rows = await mapWithPauses(inputs, (input, at) => recipe.rowOf(input, examples[at] as Example));
    const controls = { seed: race.spec.seed, signal: run.signal, secondsLeft: () => end - budget.elapsed };
    const predictor = await recipe.fit(rows, controls);
    return {
      async answer(asked) {
        const replies: string[] = [];
        for (const input of await embeddings.inputsOf(recipe, asked)) {
          replies.push((await whenEventLoopIsFree(() => predictionOf(predictor, input))).text);
        }
        return replies;
      },
      async save() {
        const stored = {
          type,
          embedders,
          key: `runs/${run.id}/predictors/${race.standings.trials.length}-${run.fileAttempt}`,
        };
        await race.predictors.save(stored, predictor);
        const datasets = [
          data.datasets.train,
          ...(examples.length > data.train.length ? [data.datasets.validation] : []),
        ];
        return {
          provider: LOCAL_PROVIDER,
          model: type,
          tuned: { run: run.id, datasets, singleTurn: data.singleTurn, predictor: stored },
        };
      },
    };
  }

  async function embedInTime({ data, budget, embeddings, spareSeconds }: Race): Promise<boolean> {
    const allowed = recipe.embeddingShare * spareSeconds();
    const others = 2 * data.validation.length + Math.min(data.testRows, data.train.length / 2);
    let needed = 0;
    for (const embedder of embedders) needed += await embeddings.secondsFor(type, embedder, others);
    if (needed > Math.max(0, allowed)) return false;
    const timeIsUp = budget.alarm(0.9 * spareSeconds());
    return embeddings.inputsOf(recipe, data.train, timeIsUp).then(
      () => true,
      (error) => (timeIsUp.aborted ? false : Promise.reject(error)),
    );
  }

  return {
    method: [features, ...embedders.map(({ name }) => name.split("/").at(-1))].join(" + "),
    order: embedders.length,
    fitOn,
    async build(race) {
      const objection = recipe.objection?.(race);
      if (objection) return { skipped: objection };
      if (!(await embedInTime(race))) return TOO_SLOW;
      const { data, budget } = race;
      const began = budget.elapsed;
      const fitted = await fitOn(race, data.train, race.spareSeconds() * (isWorthRefitting(data) ? 0.35 : 0.6));
      return { model: await fitted.save(), rows: data.train.length, fit_seconds: budget.elapsed - began };
    },
  };
}
