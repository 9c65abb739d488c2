import { inject, injectable } from "inversify";
import { z } from "zod";
import { isRecord } from "../../../domain/collections.ts";
import { nameRows } from "../../../domain/data/datasets/findings.ts";
import { hasCode, messageOf } from "../../../domain/errors.ts";
import type { LoadedChatFormat } from "../../../domain/models/model-format.ts";
import { renderPrompt } from "../../../domain/models/renderers/rendering.ts";
import { didYouMean } from "../../../domain/text/nearest.ts";
import {
  BUILTIN_ENVIRONMENTS,
  DEFAULT_MAX_TURNS,
  type EnvironmentSettings,
  type EnvironmentSpec,
  environmentSettingsSchema,
} from "../../../domain/training/rl/environments/builtin-environments.ts";
import {
  createEnvironment,
  type Environment,
  type EnvironmentDefinition,
  functionSchema,
  type Problem,
  singleTurn,
} from "../../../domain/training/rl/environments/environment.ts";
import { readsToolCalls, type ToolResources } from "../../../domain/training/rl/environments/tool-calls.ts";
import { specError, validate } from "../../../domain/validation.ts";
import type { Project } from "../../../ports/project.ts";
import { CollectionSearch } from "../../data/retrieval/retrieval.ts";
import { ProcessOffloader } from "../../process-pool/offloader.ts";
import { TOKENS } from "../../tokens.ts";

const FOLDER = "environments";
const MODULE = /^(?<name>[^._].*)(?<!\.(d|test|spec))\.[mc]?[tj]s$/i;

const moduleSchema = z.strictObject({ max_turns: environmentSettingsSchema.shape.max_turns, start: functionSchema });

export interface LoadedEnvironment {
  readonly environment: Environment;
  /** The environment's settings, with defaults filled in and the hash of its code pinned. */
  readonly settings?: EnvironmentSettings;
}

/** Loads built-in RL environments and the modules in `environments/` by name. A name is never used as a path. */
@injectable()
export class Environments {
  private readonly resources: ToolResources = {
    checkJson: (...args) => this.offloader.checkJson(...args),
    search: (settings, text, signal) => this.retrieval.search(settings, text, { signal }),
  };

  constructor(
    @inject(TOKENS.project) private readonly project: Project,
    @inject(CollectionSearch) private readonly retrieval: CollectionSearch,
    @inject(ProcessOffloader) private readonly offloader: ProcessOffloader,
  ) {}

  /** Pins an environment's settings, and tries one episode so that a broken environment is refused early. */
  async pin(
    spec: EnvironmentSpec,
    problem: Problem,
    format: LoadedChatFormat,
  ): Promise<EnvironmentSettings | undefined> {
    const { environment, settings } = await this.open(spec);
    try {
      const { messages, tools } = await environment(problem, 0);
      for (const tool of tools) await this.offloader.checkSchema(tool.function.parameters ?? {});
      if (tools.length > 0 && !readsToolCalls(format.renderer)) {
        const advice = "Set one that can, such as qwen3_instruct for a ChatML model.";
        throw new Error(`the renderer ${format.rendererName} cannot read tool calls. ${advice}`);
      }
      await format.run(renderPrompt, messages, tools);
      return settings;
    } catch (error) {
      if (hasCode(error, "storage_unavailable")) throw error;
      const episode = `an episode of "${settings?.type}" on ${nameRows([problem.row.line])}`;
      throw specError("environment", `could not start ${episode}: ${messageOf(error)}`);
    }
  }

  async open(spec: EnvironmentSpec | undefined): Promise<LoadedEnvironment> {
    if (spec === undefined) return { environment: singleTurn };
    const given = typeof spec === "string" ? { type: spec } : spec;
    const files = await this.files();
    const paths = files.filter(({ name }) => name === given.type).map(({ path }) => path);
    const [definition, settings] =
      paths.length > 0 ? await this.fromProject(given, paths) : await this.builtin(given, files);
    const max_turns = settings.max_turns ?? definition.max_turns ?? DEFAULT_MAX_TURNS;
    return {
      environment: createEnvironment(definition, max_turns, this.resources),
      settings: { ...settings, max_turns },
    };
  }

  private async builtin(
    given: EnvironmentSettings,
    files: readonly { name: string }[],
  ): Promise<DefinitionAndSettings> {
    const builtin = BUILTIN_ENVIRONMENTS.get(given.type);
    if (!builtin) {
      const names = [...BUILTIN_ENVIRONMENTS.keys(), ...files.map(({ name }) => name)];
      const advice = didYouMean(given.type, names) || ` Use one of ${names.join(", ")}, or add a module to ${FOLDER}/.`;
      throw specError("environment", `there is no environment "${given.type}".${advice}`);
    }
    const written = checkKeys(given, builtin.options.shape);
    const pinned = await builtin.pin(written, (search, at) => this.retrieval.pin(search, `environment.${at}`));
    const settings = { ...written, ...pinned };
    return [await builtin.create(settings, this.resources), settings];
  }

  private async fromProject(
    given: EnvironmentSettings,
    [path = "", duplicate]: readonly string[],
  ): Promise<DefinitionAndSettings> {
    if (duplicate)
      throw specError("environment", `${path} and ${duplicate} are both called "${given.type}". Rename one.`);
    const settings = checkKeys(given, { hash: environmentSettingsSchema.shape.hash });
    const { definition, hash } = await this.load(path).catch((cause) => {
      const message = messageOf(cause);
      throw specError("environment", message.startsWith(FOLDER) ? message : `${path}: ${message}`);
    });
    if ((settings.hash ?? hash) === hash) return [definition, { ...settings, hash }];
    const advice = "Undo the change, or start a new run without `hash`.";
    throw specError("environment", `${path} has changed since the spec pinned it. ${advice}`);
  }

  private async load(path: string): Promise<{ definition: EnvironmentDefinition; hash: string }> {
    const { exports, hash } = await this.project.load(path);
    if (!isRecord(exports.default)) throw new Error("it must `export default defineEnvironment({...})`.");
    return { definition: validate(moduleSchema, exports.default, "invalid_spec") as EnvironmentDefinition, hash };
  }

  private async files(): Promise<{ name: string; path: string }[]> {
    return (await this.project.list(FOLDER)).flatMap((file) => {
      const name = MODULE.exec(file)?.groups?.name;
      return name === undefined ? [] : { name, path: `${FOLDER}/${file}` };
    });
  }
}

type DefinitionAndSettings = [EnvironmentDefinition, EnvironmentSettings];

function checkKeys(environment: EnvironmentSettings, own: z.ZodRawShape): EnvironmentSettings {
  const { type, max_turns } = environmentSettingsSchema.shape;
  const schema = z.object({ environment: z.strictObject({ type, max_turns, ...own }) });
  return validate(schema, { environment }, "invalid_spec").environment;
}
