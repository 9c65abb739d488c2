import { expect, onTestFinished, test } from "vitest";
import type { Embedder } from "../../ports/embedder.ts";
import { present } from "./fixtures.ts";

function dot(a: Float32Array | undefined, b: Float32Array | undefined): number {
  return present(a).reduce((sum, value, index) => sum + value * present(b?.[index]), 0);
}

export function embedderContract(open: () => Embedder | Promise<Embedder>): void {
  async function opened() {
    const embedder = await open();
    onTestFinished(() => embedder.close());
    return embedder;
  }

  test("gives each text its own unit vector, in order, whatever shares its batch", async () => {
    const embedder = await opened();
    const texts = ["cat cat dog", "fish", "cat dog", "", "猫 🐟 café", "dog ".repeat(5000)];
    const [{ vectors }, alone] = await Promise.all([embedder.embed(texts), embedder.embed(["fish"])]);
    expect(vectors.map(({ length }) => length)).toEqual(texts.map(() => alone.vectors[0]?.length));
    for (const vector of vectors) expect(dot(vector, vector)).toBeCloseTo(1, 5);
    expect(vectors[1]).toEqual(alone.vectors[0]);
    expect(dot(vectors[0], vectors[2])).toBeGreaterThan(dot(vectors[0], vectors[1]));
  });

  test("rejects with the signal's reason, and works afterwards", async () => {
    const [embedder, controller, reason] = [await opened(), new AbortController(), new Error("Enough.")];
    const call = embedder.embed(["cat"], { signal: controller.signal });
    controller.abort(reason);
    await expect(call).rejects.toBe(reason);
    expect((await embedder.embed(["cat", "dog"])).vectors).toHaveLength(2);
  });
}
