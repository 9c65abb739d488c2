const CONTROL_PICTURES = 0x2400;

/**
 * Replaces characters that a terminal would interpret, or that XML cannot hold even escaped, with a visible symbol such
 * as ␛ or �. Tabs and line breaks are kept.
 */
export function withVisibleControls(text: string): string {
  return text.replace(/[^\P{Cc}\t\n\r]|[\p{Cs}\uFFFE\uFFFF]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(CONTROL_PICTURES + code) : "\uFFFD";
  });
}
