import { buffer } from "node:stream/consumers";
import { parse } from "yaml";
import { isRecord } from "../../domain/collections.ts";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { decodeText } from "../../domain/text/decode.ts";
import type { Project } from "../../ports/project.ts";

const DEFINITION_FILE = /^(?<name>[^._].*)\.(ya?ml|[mc]?[tj]s)$/i;
const NOT_A_DEFINITION = /\.(d|test|spec)\.[mc]?[tj]s$/i;
/** A definition's name must be short and plain enough to be part of a dataset's name. */
const VALID_NAME = /^[A-Za-z0-9][\w.-]{0,89}$/;

/** An eval or pipeline definition before validation: a YAML file's contents, or a module's default export. */
export interface RawDefinition {
  readonly written: Readonly<Record<string, unknown>>;
  /** The hash of a module's source. YAML files have none. */
  readonly hash?: string;
  /** The definition's own file, and the project files that it imports. */
  readonly files: readonly string[];
}

/** A folder of the project in which each YAML file or module defines one thing, named after the file. */
export interface DefinitionFolder<Definition> {
  readonly folder: string;
  /** What a file should contain, worded to complete the error message "it must hold ...". */
  readonly contents: string;
  /** The name of the function that wraps a module's default export, such as `defineEval`. Error messages mention it. */
  readonly definer?: string;
  /** For a folder without a `definer`, whose modules export a function: the key under which `written` holds it. */
  readonly functionKey?: string;
  parse(file: RawDefinition, name: string): Definition;
}

export interface DefinitionFile<Definition> {
  readonly path: string;
  /** Rejects with `invalid_spec`, and a message that says where in the file the mistake is. */
  load(): Promise<Definition>;
}

/**
 * Lists a folder's definition files by name. Names from requests are looked up in this map, never turned into paths.
 */
export async function definitionFiles<Definition>(
  project: Project,
  kind: DefinitionFolder<Definition>,
): Promise<Map<string, DefinitionFile<Definition>>> {
  async function load(name: string, path: string, duplicatePath?: string): Promise<Definition> {
    if (duplicatePath) throw new Error(`${duplicatePath} is also called "${name}". Rename one.`);
    if (!VALID_NAME.test(name)) throw new Error("name the file with up to 90 letters, digits, dots, - and _.");
    return kind.parse(/\.ya?ml$/i.test(path) ? await readYaml(path) : await readModule(path), name);
  }

  async function readYaml(path: string): Promise<RawDefinition> {
    const written: unknown = parse(decodeText(await buffer(project.read(path))));
    if (!isRecord(written)) throw new Error(`it must hold ${kind.contents}.`);
    // A YAML key with no value parses as null, and is treated as absent.
    const given = Object.entries(written).filter(([, value]) => value !== null);
    return { written: Object.fromEntries(given), files: [path] };
  }

  async function readModule(path: string): Promise<RawDefinition> {
    const { exports, ...module } = await project.load(path);
    const written = exports.default;
    if (isRecord(written)) return { written, ...module };
    if (kind.functionKey && typeof written === "function")
      return { written: { [kind.functionKey]: written }, ...module };
    const wanted = kind.definer ? `\`export default ${kind.definer}({...})\`` : "`export default` a function";
    throw new Error(`it must ${wanted}. If it is a helper, start its name with _.`);
  }

  const files = new Map<string, DefinitionFile<Definition>>();
  for (const file of await project.list(kind.folder)) {
    const name = DEFINITION_FILE.exec(file)?.groups?.name;
    if (name === undefined || NOT_A_DEFINITION.test(file)) continue;
    const path = `${kind.folder}/${file}`;
    const duplicatePath = files.get(name)?.path;
    files.set(name, {
      path,
      load: () => load(name, path, duplicatePath).catch((cause) => throwInvalidFile(path, cause)),
    });
  }
  return files;
}

function throwInvalidFile(path: string, cause: unknown): never {
  const message = messageOf(cause).trimEnd();
  throw new TunesmithError("invalid_spec", message.startsWith(path) ? message : `${path}: ${message}`, { cause });
}
