import { posix } from "node:path";
import { inject, injectable } from "inversify";
import { type ProjectDefinition, parseProjectEval } from "../../../domain/evaluation/catalogue/project-eval.ts";
import type { Project } from "../../../ports/project.ts";
import { type DefinitionFile, type DefinitionFolder, definitionFiles } from "../../project/definition-files.ts";
import { TOKENS } from "../../tokens.ts";

const EVALS: DefinitionFolder<ProjectDefinition> = {
  folder: "evals",
  contents: "an eval's keys and values, such as `data: cases.csv`",
  definer: "defineEval",
  parse({ written, hash }) {
    const { data, ...definition } = parseProjectEval(written);
    const path = data === undefined || posix.isAbsolute(data) ? data : `${EVALS.folder}/${data.replaceAll("\\", "/")}`;
    return { ...definition, data: path && posix.normalize(path), hash };
  },
};

/** The files in `evals/`. */
@injectable()
export class ProjectEvals {
  constructor(@inject(TOKENS.project) private readonly project: Project) {}

  files(): Promise<Map<string, DefinitionFile<ProjectDefinition>>> {
    return definitionFiles(this.project, EVALS);
  }
}
