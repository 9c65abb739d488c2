// The page imports types from a domain module that uses @exodus/bytes, whose declarations bring in Node's globals.
// These declarations replace them, so that using `process` or `Buffer` in the page still fails to compile.
export const TextDecoder: typeof globalThis.TextDecoder;
export function getBOMEncoding(start: Uint8Array): string | null;
export function normalizeEncoding(label: string): string | null;
