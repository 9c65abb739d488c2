import { posix } from "node:path";
import { inject, injectable } from "inversify";
import { pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { BUILTIN_EVALS } from "../../domain/evaluation/catalogue/builtins.ts";
import type { EvalListing } from "../../domain/evaluation/catalogue/definition.ts";
import {
  type EvalModuleFunctions,
  type ProjectEvalDefinition,
  parseProjectEval,
} from "../../domain/evaluation/catalogue/project-eval.ts";
import { type EvalRequest, type EvalSpec, evalSpecSchema } from "../../domain/evaluation/eval-spec.ts";
import { withDefaults } from "../../domain/models/chat-defaults.ts";
import { type Page, type PageRequest, pageByName } from "../../domain/page.ts";
import { typeOf } from "../../domain/runs/name-or-options.ts";
import { optionsOf } from "../../domain/scoring/scorers/scorers.ts";
import { didYouMean } from "../../domain/text/nearest.ts";
import { specError, validate } from "../../domain/validation.ts";
import type { Project } from "../../ports/project.ts";
import { type DefinitionFolder, definitionFiles } from "../project/definition-files.ts";
import { TOKENS } from "../tokens.ts";
import { EvalDatasetBuilder } from "./eval-dataset-builder.ts";

const EVALS: DefinitionFolder<ProjectEvalDefinition> = {
  folder: "evals",
  contents: "an eval's keys and values, such as `data: cases.csv`",
  definer: "defineEval",
  parse({ written, hash }) {
    const { data, ...definition } = parseProjectEval(written);
    const path = data === undefined || posix.isAbsolute(data) ? data : `${EVALS.folder}/${data.replaceAll("\\", "/")}`;
    return { ...definition, data: path && posix.normalize(path), hash };
  },
};

interface EvalSource {
  /** The eval's file in the project, or null for a built-in eval. */
  readonly path: string | null;
  load(): Promise<ProjectEvalDefinition>;
}

/** The evals that can be run by name. A project's eval takes the place of a built-in one with the same name. */
@injectable()
export class NamedEvals {
  constructor(
    @inject(TOKENS.project) private readonly project: Project,
    @inject(EvalDatasetBuilder) private readonly rows: EvalDatasetBuilder,
  ) {}

  async list(page: PageRequest): Promise<Page<EvalListing>> {
    return pageByName(await this.entries(), page, listing);
  }

  /** Fills in what the request leaves out from the eval that it names, and stores that eval's rows as a dataset. */
  async resolve(request: EvalRequest): Promise<EvalSpec> {
    if (request.eval === undefined) {
      if (request.dataset === undefined) throw specError("dataset", "name a dataset, or an `eval` such as gsm8k.");
      return validate(evalSpecSchema, request, "invalid_spec");
    }
    const definition = await this.load(request.eval, request.eval_hash);
    const { settings, hash } = definition;
    const filled = {
      ...withDefaults<object>(settings, request),
      generation: withDefaults(settings.generation, request.generation),
      dataset: pinnedRef(await this.rows.store(request.eval, definition, request)),
      eval_hash: hash,
    };
    return validate(evalSpecSchema, withDefaults<object>({}, filled), "invalid_spec");
  }

  /** Loads the functions of a spec's `custom` solvers and scorers from the eval's module. */
  async codeOf(spec: EvalSpec): Promise<EvalModuleFunctions> {
    if (spec.eval === undefined || !callsModule(spec)) return {};
    return (await this.load(spec.eval, spec.eval_hash)).code ?? {};
  }

  /** Pins the present version of an eval's module, so that a regrade can try a corrected scorer function. */
  async repin(spec: EvalSpec): Promise<EvalSpec> {
    if (spec.eval === undefined || !callsModule(spec)) return spec;
    return { ...spec, eval_hash: (await this.load(spec.eval)).hash };
  }

  private async load(name: string, pinnedHash?: string): Promise<ProjectEvalDefinition> {
    const entries = await this.entries();
    const entry = entries.get(name);
    if (!entry) {
      const advice = didYouMean(name, entries.keys()) || " `tunesmith eval list` names them all.";
      throw specError("eval", `there is no eval "${name}".${advice}`);
    }
    const definition = await entry.load();
    if (pinnedHash === undefined || pinnedHash === definition.hash) return definition;
    const advice = "Undo the change, or start a new run without `eval_hash`.";
    throw new TunesmithError("invalid_spec", `${entry.path ?? name} has changed since the spec pinned it. ${advice}`);
  }

  private async entries(): Promise<Map<string, EvalSource>> {
    const builtins = Object.entries(BUILTIN_EVALS).map(
      ([name, definition]) => [name, { path: null, load: async () => definition }] as const,
    );
    return new Map<string, EvalSource>([...builtins, ...(await definitionFiles(this.project, EVALS))]);
  }
}

function callsModule({ solvers, scorers, replies_from }: EvalSpec): boolean {
  const used = replies_from === undefined ? [...solvers, ...scorers.map(optionsOf)] : scorers.map(optionsOf);
  return used.some((step) => typeOf(step) === "custom");
}

async function listing(name: string, { path: file, load }: EvalSource): Promise<EvalListing> {
  try {
    const { description, hub } = await load();
    return { name, description, file, hub: hub?.id ?? null, error: null };
  } catch (error) {
    return { name, description: "", file, hub: null, error: messageOf(error) };
  }
}
