import { Pcg64 } from "../../random/pcg64.ts";
import { marksWanted, type Rubric } from "./rubric-options.ts";

/**
 * What the judge is asked to add to the name of each mark, so that nothing it quotes can be taken for one. It is empty
 * unless the graded text holds one of the names. It is drawn from all of that text, so the text cannot know it, and
 * the same sample always gives the same prompt.
 */
export function keySuffix(rubric: Rubric, material: string): string {
  const text = quotable(material);
  if (!marksWanted(rubric).some(({ name }) => text.includes(name.toLowerCase()))) return "";
  const random = new Pcg64(Array.from(new TextEncoder().encode(material)));
  for (;;) {
    const code = random.next32().toString(16).padStart(8, "0");
    if (!text.includes(code)) return `_${code}`;
  }
}

/** The graded text in lower case, and without the escapes that a judge may undo when it quotes. */
export function quotable(material: string): string {
  return material
    .normalize("NFKC")
    .toLowerCase()
    .replaceAll("&gt;", ">")
    .replaceAll("&quot;", '"')
    .replace(/[\\*`\p{Cf}]/gu, "")
    .replace(/\s+/g, " ");
}
