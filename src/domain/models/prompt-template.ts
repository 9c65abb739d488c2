import { Template } from "@huggingface/jinja";
import { isRecord } from "../collections.ts";
import { MAX_PROMPT_CHARS } from "../data/datasets/row-template.ts";
import { didYouMean } from "../text/nearest.ts";
import { formatCount } from "../text/quantities.ts";

const DOCUMENTS = "documents";
const BUILT_IN = ["loop", "range", "namespace", "true", "false", "none", "True", "False", "None"];
/** The fields of Jinja's syntax tree in which an identifier is assigned a value. */
const BINDING = ["assignee", "loopvar"];
/** The fields in which an identifier names a filter, a test or a keyword argument, and is not a variable. */
const LABEL = ["filter", "test", "key"];

/** Lists the documents that a template reads. Throws for an unknown name, which Jinja would silently drop. */
export function documentsUsed(source: string, available: readonly string[]): readonly string[] {
  const template = parse(source);
  const names: TemplateIdentifiers = { read: new Set(), bound: new Set(BUILT_IN), documents: new Set() };
  collectIdentifiers(template.parsed, names);
  for (const name of names.read) {
    if (name === DOCUMENTS || names.bound.has(name)) continue;
    // Jinja reads the dash of `documents.house-style` as a minus.
    const meant = available.find((each) => each.split("-").includes(name)) ?? "NAME";
    const example = meant.includes("-") ? `documents["${meant}"]` : `documents.${meant}`;
    throw new Error(`"${name}" is not defined. Include a document with {{ ${example} }}.`);
  }
  for (const name of names.documents) {
    if (available.includes(name)) continue;
    const advice = didYouMean(name, available) || ` Add documents/${name}.md.`;
    throw new Error(`there is no document "${name}".${advice}`);
  }
  return names.read.has(DOCUMENTS) ? available : [...names.documents].sort();
}

export function renderTemplate(source: string, documents: Readonly<Record<string, string>>): string {
  const text = parse(source).render({ documents }).trim();
  if (text.length > MAX_PROMPT_CHARS)
    throw new Error(`it builds over ${formatCount(MAX_PROMPT_CHARS)} characters. Shorten it.`);
  return text;
}

function parse(source: string): Template {
  if (/\{%[-+]?\s*(include|import|extends|from)\b/.test(source)) {
    throw new Error("a template cannot read files. Put the text in documents/, and write {{ documents.NAME }}.");
  }
  try {
    return new Template(source);
  } catch (cause) {
    const reason = cause instanceof SyntaxError ? ` (${cause.message})` : "";
    throw new Error(`this is not valid Jinja${reason}. Check that each {{ and each {% block is closed.`, { cause });
  }
}

interface TemplateIdentifiers {
  readonly read: Set<string>;
  readonly bound: Set<string>;
  /** The documents that are accessed by a literal name. Any other use of `documents` is recorded in `read`. */
  readonly documents: Set<string>;
}

function collectIdentifiers(node: unknown, names: TemplateIdentifiers, variables = names.read): void {
  if (Array.isArray(node) || node instanceof Map) {
    for (const item of node.values()) collectIdentifiers(item, names, variables);
    return;
  }
  if (!isRecord(node)) return;
  if (node.type === "Identifier") variables.add(String(node.value));
  const document = documentPicked(node);
  if (document !== undefined) {
    names.documents.add(document);
    return;
  }
  for (const [key, child] of Object.entries(node)) {
    if (key === "property" && !node.computed) continue;
    if (LABEL.includes(key) && node.type !== "If" && node.type !== "SelectExpression") {
      collectIdentifiers(Object(child).args, names);
      continue;
    }
    const binds = BINDING.includes(key) || (node.type === "Macro" && key !== "body");
    collectIdentifiers(child, names, binds ? names.bound : variables);
  }
}

function documentPicked({ type, object, property, computed }: Record<string, unknown>): string | undefined {
  if (type !== "MemberExpression" || !isRecord(object) || !isRecord(property)) return undefined;
  if (object.type !== "Identifier" || object.value !== DOCUMENTS) return undefined;
  const name = String(property.value);
  const isFixed = computed ? property.type === "StringLiteral" : !["items", "keys", "values", "get"].includes(name);
  return isFixed ? name : undefined;
}
