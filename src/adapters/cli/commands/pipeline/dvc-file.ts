import { isMap, parseDocument, YAMLMap } from "yaml";
import { TunesmithError } from "../../../../domain/errors.ts";

export interface DvcStage {
  readonly desc?: string;
  readonly cmd: string;
  readonly deps?: readonly string[];
  readonly params?: readonly Record<string, readonly string[]>[];
  readonly outs: readonly Record<string, { persist?: true; cache?: false }>[];
  readonly always_changed?: true;
}

/** DVC ignores a stage's `meta`, which leaves it free to tell our stages from the user's. */
const WRITER = "tunesmith pipeline dvc";

/** The text of a dvc.yaml with these stages in place of those written last time. All else stays, comments too. */
export function withStages(text: string, stages: ReadonlyMap<string, DvcStage>): string {
  const document = parseDocument(text);
  const [error] = document.errors;
  if (error) throw refusal(`it is not valid YAML. ${error.message.trimEnd()}`);
  if (document.contents !== null && !isMap(document.contents)) throw refusal("it must hold keys, such as `stages`.");
  const all = document.get("stages") ?? new YAMLMap();
  if (!isMap(all)) throw refusal("`stages` must hold stages by name.");
  const isOurs = (name: unknown): boolean => all.getIn([name, "meta", "written_by"]) === WRITER;

  all.items = all.items.filter(({ key }) => stages.has(String(key)) || !isOurs(key));
  for (const [name, stage] of stages) {
    if (all.has(name) && !isOurs(name)) throw refusal(`it has a stage "${name}" of your own. Rename that stage.`);
    all.set(name, document.createNode({ ...stage, meta: { written_by: WRITER } }));
  }
  all.flow = false;
  document.set("stages", all);
  return document.toString({ lineWidth: 0 });
}

function refusal(reason: string): TunesmithError {
  return new TunesmithError("invalid_request", `dvc.yaml was left as it is: ${reason}`);
}
