import { inject, injectable } from "inversify";
import {
  type PipelineRequest,
  type PipelineSpec,
  pipelineSpecSchema,
} from "../../../domain/data/pipelines/pipeline-spec.ts";
import {
  type PipelineDefinition,
  type PipelineListing,
  parseProjectPipeline,
} from "../../../domain/data/pipelines/project-pipeline.ts";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { withDefaults } from "../../../domain/models/chat-defaults.ts";
import { type Page, type PageRequest, pageByName } from "../../../domain/page.ts";
import { didYouMean } from "../../../domain/text/nearest.ts";
import { specError, validate } from "../../../domain/validation.ts";
import type { Project } from "../../../ports/project.ts";
import { type DefinitionFile, type DefinitionFolder, definitionFiles } from "../../project/definition-files.ts";
import { TOKENS } from "../../tokens.ts";

export interface LoadedPipeline extends PipelineDefinition {
  /** The pipeline's own file, followed by the files that it imports. */
  readonly files: readonly string[];
}

const PIPELINES: DefinitionFolder<LoadedPipeline> = {
  folder: "pipelines",
  contents: "a pipeline's keys and values, such as `source` and `steps`",
  definer: "definePipeline",
  parse: ({ written, hash, files }, name) => ({ ...parseProjectPipeline(written, { name, hash }), files }),
};

/** The pipelines that can be run by name: the files in `pipelines/`. */
@injectable()
export class NamedPipelines {
  constructor(@inject(TOKENS.project) private readonly project: Project) {}

  files(): Promise<Map<string, DefinitionFile<LoadedPipeline>>> {
    return definitionFiles(this.project, PIPELINES);
  }

  async list(page: PageRequest): Promise<Page<PipelineListing>> {
    return pageByName(await this.files(), page, listing);
  }

  /**
   * Turns a request into a full spec. A request with a name and no steps refers to the project's pipeline of that name,
   * and the request's other keys override the pipeline's.
   */
  async resolve(request: PipelineRequest): Promise<PipelineSpec> {
    const named = request.name !== undefined && !request.steps ? await this.load(request.name) : undefined;
    return validate(pipelineSpecSchema, withDefaults<object>(named?.spec, request), "invalid_spec");
  }

  /** Loads the functions of a spec's `custom` steps. Throws if their module has changed since the spec was pinned. */
  async codeOf({ module }: PipelineSpec): Promise<PipelineDefinition["customSteps"]> {
    if (!module) return new Map();
    const { spec, customSteps, files } = await this.load(module.name);
    if (spec.module?.hash === module.hash) return customSteps;
    const advice = `Undo the change, or start a new run with: tunesmith pipeline run ${module.name}`;
    throw new TunesmithError("invalid_spec", `${files[0]} has changed since the spec pinned it. ${advice}`);
  }

  private async load(name: string): Promise<LoadedPipeline> {
    const files = await this.files();
    const file = files.get(name);
    if (file) return file.load();
    const advice = didYouMean(name, files.keys()) || " `tunesmith pipeline list` names those in pipelines/.";
    throw specError("name", `there is no pipeline "${name}".${advice}`);
  }
}

async function listing(name: string, { path: file, load }: DefinitionFile<LoadedPipeline>): Promise<PipelineListing> {
  try {
    const { description, spec } = await load();
    return { name, description, file, output: spec.output, error: null };
  } catch (error) {
    return { name, description: "", file, output: null, error: messageOf(error) };
  }
}
