const BYTE_ORDER_MARKS: Record<string, string> = { "255,254": "utf-16le", "254,255": "utf-16be" };

/**
 * The text of a config, a spec or .env, as editors and PowerShell save them. A legacy code page is refused,
 * since a wrong guess would quietly change a prompt.
 */
export function settingsText(bytes: Uint8Array): string {
  const encoding = BYTE_ORDER_MARKS[bytes.subarray(0, 2).join()] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch (cause) {
    const text = new TextDecoder(encoding).decode(bytes);
    const line = text.slice(0, text.indexOf("\uFFFD")).split("\n").length;
    throw new Error(`Line ${line} is not ${encoding.toUpperCase()} text. Save the file as UTF-8.`, { cause });
  }
}
