import { Document, isMap, isNode, isScalar, type Pair, parseDocument, visit, type YAMLMap } from "yaml";

/**
 * Sets `section.name` in a YAML mapping, on one line. The text is spliced instead of being printed again, so that its
 * comments, quotes and spacing stay exactly as they are. Its lines must end in LF.
 */
export function withYamlEntry(text: string, section: string, name: string, value: object): string {
  const entry = `${inline(name)}: ${inline(value)}`;
  const root = parseDocument(text, { merge: true }).contents;
  const heading = isMap(root) ? pairOf(root, section) : undefined;
  if (!heading) {
    if (isMap(root) && root.flow) return withPair(text, root, `${section}: { ${entry} }`);
    const before = text === "" || text.endsWith("\n") ? text : `${text}\n`;
    return `${before}${/^$|\n\n$/.test(before) ? "" : "\n"}${section}:\n  ${entry}\n`;
  }
  const entries = heading.value;
  if (isMap(entries)) {
    const old = pairOf(entries, name);
    if (!old) return withPair(text, entries, entry);
    return text.slice(0, startOf(old.key)) + entry + text.slice(endOf(text, old.value));
  }
  // The section is empty, or is written as null.
  const colon = text.indexOf(":", endOf(text, heading.key)) + 1;
  const rest = text.slice(Math.max(colon, endOf(text, entries)));
  if (isMap(root) && root.flow) return `${text.slice(0, colon)} { ${entry} }${rest}`;
  return afterLine(text.slice(0, colon) + rest, colon, `${indentAt(text, startOf(heading.key))}  ${entry}`);
}

function withPair(text: string, map: YAMLMap, entry: string): string {
  const last = map.items.at(-1);
  const end = last ? endOf(text, last.value ?? last.key) : startOf(map) + 1;
  if (!map.flow) return afterLine(text, end, indentAt(text, startOf(map)) + entry);
  return text.slice(0, end) + (last ? `, ${entry}` : ` ${entry} `) + text.slice(end);
}

/** Inserts a line after the one that holds `position`. */
function afterLine(text: string, position: number, line: string): string {
  const end = text.indexOf("\n", position);
  return end < 0 ? `${text}\n${line}\n` : `${text.slice(0, end)}\n${line}${text.slice(end)}`;
}

function indentAt(text: string, position: number): string {
  return " ".repeat(position - text.lastIndexOf("\n", position - 1) - 1);
}

function pairOf(map: YAMLMap, name: string): Pair | undefined {
  return map.items.find(({ key }) => isScalar(key) && `${key.value}` === name);
}

function startOf(node: unknown): number {
  return (isNode(node) && node.range?.[0]) || 0;
}

/** The position after a node's last character. A block's own range also covers the comments that follow it. */
function endOf(text: string, node: unknown): number {
  const last = isMap(node) && !node.flow ? node.items.at(-1) : undefined;
  if (last) return endOf(text, last.value ?? last.key);
  return text.slice(0, (isNode(node) && node.range?.[1]) || 0).trimEnd().length;
}

function inline(value: unknown): string {
  const options = { collectionStyle: "flow", lineWidth: 0, doubleQuotedAsJSON: true, blockQuote: false } as const;
  const document = new Document(value);
  visit(document, {
    Scalar(_, scalar) {
      if (`${scalar.value}`.includes("\n")) scalar.type = "QUOTE_DOUBLE";
    },
  });
  return document.toString(options).trimEnd();
}
