import { fillUniform } from "../random.ts";

/** A seeded shuffle that takes milliseconds for 200,000 items, where `Pcg64.shuffle` would stall the event loop. */
export function fastShuffle<T>(items: readonly T[], seed: readonly number[]): T[] {
  const draws = fillUniform(new Float32Array(items.length), 1, seed);
  const result = items.slice();
  for (let i = items.length - 1; i > 0; i--) {
    const j = Math.min(i, Math.floor(Math.abs(draws[i] as number) * (i + 1)));
    const item = result[i] as T;
    result[i] = result[j] as T;
    result[j] = item;
  }
  return result;
}
