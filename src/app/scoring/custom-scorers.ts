import { inject, injectable, type ServiceIdentifier } from "inversify";
import { withDefaults } from "../../domain/models/chat-defaults.ts";
import { projectScorerSchema, type ScorerFunction } from "../../domain/scoring/project-scorer.ts";
import { PASS_OR_FAIL, type ScorerServices } from "../../domain/scoring/scorers/scorer.ts";
import { type ScorerOptions, scorerName } from "../../domain/scoring/scorers/scorers.ts";
import { didYouMean } from "../../domain/text/nearest.ts";
import { checkAt, invalidSpec, validate } from "../../domain/validation.ts";
import type { Project } from "../../ports/project.ts";
import { type DefinitionFolder, definitionFiles } from "../project/definition-files.ts";
import { TOKENS } from "../tokens.ts";

/** The scorer functions that the embedding program gives, by name. */
export const GIVEN_SCORERS: ServiceIdentifier<ReadonlyMap<string, ScorerFunction>> = Symbol("GivenScorers");

type CustomOptions = Extract<ScorerOptions, { type: "custom" }>;
type FoundScorer = ScorerFunction & { readonly hash?: string };

const SCORERS: DefinitionFolder<FoundScorer> = {
  folder: "scorers",
  contents: "a function, so make it a TypeScript or JavaScript module",
  functionKey: "score",
  parse: ({ written, hash }) => ({ ...validate(projectScorerSchema, written, "invalid_spec"), hash }),
};

/** Finds a user's scorer function by name: in the eval's module, in the embedding program, or else in `scorers/`. */
@injectable()
export class CustomScorers {
  constructor(
    @inject(TOKENS.project) private readonly project: Project,
    @inject(GIVEN_SCORERS) private readonly given: ReadonlyMap<string, ScorerFunction>,
  ) {}

  /** Fills in the function's range, and the hash of its module. `builtIn` has the names to suggest for a misspelt one. */
  async pin<Options extends CustomOptions>(
    options: Options,
    where: string,
    builtIn: readonly string[],
    ofEval?: ScorerServices["customScorers"],
  ): Promise<Options> {
    const find = (): Promise<FoundScorer> => this.find(options, ofEval, builtIn);
    const { score: _, ...own } = await checkAt(where, find, { asInvalidSpec: "invalid_spec" });
    return withDefaults<object>(withDefaults<object>(PASS_OR_FAIL, own), options) as Options;
  }

  async load(options: CustomOptions, ofEval?: ScorerServices["customScorers"]): Promise<ScorerFunction["score"]> {
    return (await this.find(options, ofEval, [])).score;
  }

  private async find(
    options: CustomOptions,
    ofEval: ScorerServices["customScorers"],
    builtIn: readonly string[],
  ): Promise<FoundScorer> {
    const name = scorerName(options);
    if (options.hash === undefined) {
      const score = ofEval?.get(name) as ScorerFunction["score"] | undefined;
      const found = score ? { score } : this.given.get(name);
      if (found) return found;
    }
    const files = await definitionFiles(this.project, SCORERS);
    const file = files.get(name);
    if (!file) {
      const names = [...builtIn, ...files.keys(), ...this.given.keys()];
      const advice =
        didYouMean(name, names) ||
        ` Add ${SCORERS.folder}/${name}.ts to the project, or use one of: ${names.join(", ")}.`;
      throw invalidSpec(`there is no scorer "${name}".${advice}`);
    }
    const found = await file.load();
    if ((options.hash ?? found.hash) === found.hash) return found;
    throw invalidSpec(
      `${file.path} has changed since the spec pinned it. Undo the change, or start a new run without \`hash\`.`,
    );
  }
}
