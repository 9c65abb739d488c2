/**
 * Escaped HTML or SVG.
 * Only the `html` tag creates it, so a string from a user or a model is never taken for markup.
 */
class Markup {
  constructor(private readonly source: string) {}

  toString(): string {
    return this.source;
  }
}

export type { Markup };

/**
 * A value that an `html` template accepts. `false`, null and undefined draw nothing, which allows `condition && ...`.
 */
export type HtmlContent = Markup | string | number | false | null | undefined | readonly HtmlContent[];

const ENTITIES: Readonly<Record<string, string>> = {
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  '"': "&quot;",
  "'": "&#39;",
};

/** Builds markup, escaping each value. The escaping is safe between tags and in quoted attributes, but not for URLs. */
export function html(parts: TemplateStringsArray, ...values: readonly HtmlContent[]): Markup {
  return new Markup(parts.reduce((source, part, i) => source + render(values[i - 1]) + part));
}

function render(content: HtmlContent): string {
  if (content === false || content === null || content === undefined) return "";
  if (content instanceof Markup) return content.toString();
  if (typeof content === "object") return content.map(render).join("");
  return String(content).replace(/[&<>"']/g, (character) => ENTITIES[character] ?? character);
}
