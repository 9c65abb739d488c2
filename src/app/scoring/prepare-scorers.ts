import { TunesmithError } from "../../domain/errors.ts";
import type { PinnedChatModel, PinnedModels } from "../../domain/models/pinned-model.ts";
import type { ScorerServices } from "../../domain/scoring/scorers/scorer.ts";
import { checkScorer, type ScorerSpec } from "../../domain/scoring/scorers/scorers.ts";
import type { Toolbox } from "../runs/run-kind.ts";

export interface ScoringPlan extends Pick<ScorerServices, "customScorers"> {
  /** The model whose replies are scored. Without one, `target_logprob` is refused. */
  readonly subject?: PinnedChatModel;
  /** The dataset's, to check those that a scorer names. */
  readonly columns?: readonly string[];
  readonly maxCost?: number;
  /** Where a scorer is in the spec, for errors. */
  readonly placeOf?: (index: number) => string;
}

/** Checks scorers at submission. The judges that it pins belong among the run's models. */
export async function prepareScorers(
  specs: readonly ScorerSpec[],
  { subject, columns, maxCost, customScorers, placeOf = (index) => `scorers[${index}]` }: ScoringPlan,
  { models, chats, graders, offloader }: Pick<Toolbox, "models" | "chats" | "graders" | "offloader">,
): Promise<{ models: PinnedModels; warnings: string[] }> {
  const judges: Record<string, PinnedChatModel> = {};
  const warnings: string[] = [];
  for (const [index, spec] of specs.entries()) {
    await checkScorer(spec, {
      where: placeOf(index),
      subject,
      columns,
      customScorers,
      commands: graders.names,
      warn: (warning) => warnings.push(warning),
      async checkJsonSchema(schema, where) {
        await at(where, () => offloader.checkSchema(schema));
      },
      async pinJudge(model, where) {
        const judge = await at(where, () => models.pin(model));
        chats.checkBudget(model, judge, maxCost);
        judges[model] = chats.withServer(judge);
        return judge;
      },
    });
  }
  return { models: judges, warnings };
}

/** Says which key of the spec a refusal is about. */
async function at<T>(where: string, check: () => T | Promise<T>): Promise<T> {
  try {
    return await check();
  } catch (cause) {
    if (!(cause instanceof TunesmithError)) throw cause;
    const code = cause.code === "invalid_request" ? "invalid_spec" : cause.code;
    const { message } = cause;
    throw new TunesmithError(code, `${where}: ${message}`, { faults: [{ where, message }], cause });
  }
}
