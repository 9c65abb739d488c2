const CONTROL_PICTURES = 0x2400;

/**
 * Swaps what a terminal would obey, or XML cannot hold even escaped, for a picture such as ␛ or failing that for �.
 * Tabs and line ends stay.
 */
export function withVisibleControls(text: string): string {
  return text.replace(/[^\P{Cc}\t\n\r]|[\p{Cs}\uFFFE\uFFFF]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(CONTROL_PICTURES + code) : "\uFFFD";
  });
}
