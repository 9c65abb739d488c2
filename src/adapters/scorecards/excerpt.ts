import { withVisibleControls } from "../../domain/text/controls.ts";

const MAX_TEXT = 800;

/** Keeps the end too, which is where an answer usually is. */
export function excerpt(text: string, most = MAX_TEXT): string {
  const cut = text.length > most ? `${text.slice(0, most / 2)} […] ${text.slice(-most / 2)}` : text;
  return withVisibleControls(cut);
}
