import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { ModelHub } from "../../ports/model-hub.ts";

export const DESCRIPTION = { "config.json": "{}", "chat_template.jinja": "template", "tokenizer.json": "tokens" };
const INDEX = JSON.stringify({ weight_map: { a: "1.safetensors", b: "2.safetensors", c: "2.safetensors" } });
const SHARDED = { ...DESCRIPTION, "model.safetensors.index.json": INDEX, "1.safetensors": "one" };

export function expectFiles(folder: string, files: Record<string, string>): void {
  for (const [name, content] of Object.entries(files)) expect(readFileSync(join(folder, name), "utf8")).toBe(content);
}

/** `publish` makes a model of the files available, and returns a hub that can fetch it. */
export function modelHubContract(
  name: string,
  publish: (files: Record<string, string>) => Promise<{ hub: ModelHub; source: string }>,
): void {
  describe(`ModelHub contract: ${name}`, () => {
    it.each([
      ["a description without weights", "description", DESCRIPTION],
      ["one file of weights", "weights", { ...DESCRIPTION, "model.safetensors": "weights" }],
      ["sharded weights", "weights", { ...SHARDED, "2.safetensors": "two" }],
    ] as const)("gives %s, to several callers at once", async (_, part, files) => {
      const { hub, source } = await publish(files);
      const [first, second] = await Promise.all([hub.fetch({ source }, part), hub.fetch({ source }, part)]);
      expect(second).toEqual(first);
      expectFiles(first.path, files);
    });

    it.each([
      ["model.safetensors", { ...DESCRIPTION, "pytorch_model.bin": "pickle" }],
      ["2.safetensors", SHARDED],
    ])("refuses weights that lack %s", async (missing, files) => {
      const { hub, source } = await publish(files);
      await expect(hub.fetch({ source }, "weights")).rejects.toMatchObject({
        code: "unsupported_model",
        message: expect.stringContaining(`no ${missing}`),
      });
    });

    it("does not know a misspelt model", async () => {
      const { hub, source } = await publish(DESCRIPTION);
      await expect(hub.fetch({ source: `${source}x` }, "description")).rejects.toMatchObject({ code: "unknown_model" });
    });

    it("rejects with the reason of a cancelled signal", async () => {
      const { hub, source } = await publish(DESCRIPTION);
      await expect(hub.fetch({ source }, "description", { signal: AbortSignal.abort("enough") })).rejects.toBe(
        "enough",
      );
    });
  });
}
