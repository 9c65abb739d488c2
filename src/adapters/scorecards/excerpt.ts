import { withVisibleControls } from "../../domain/text/controls.ts";

const MAX_TEXT = 800;

/** Shortens long text by cutting out the middle, because the answer is usually at the end. */
export function excerpt(text: string, most = MAX_TEXT): string {
  const cut = text.length > most ? `${text.slice(0, most / 2)} […] ${text.slice(-most / 2)}` : text;
  return withVisibleControls(cut);
}
