import { expect, test } from "vitest";
import { withTeacherPrompt } from "../../../../src/app/training/rl/distill.ts";
import { createRenderer } from "../../../../src/domain/models/renderers/renderers.ts";
import { toyModel } from "../../../support/toy-model.ts";

test("a teacher reads its prompt before the student's, and only once if they are the same", () => {
  const model = toyModel();
  const renderer = createRenderer("role_colon", model);
  const read = (content) =>
    model.tokenizer.decode(renderer.generationPrompt(withTeacherPrompt([{ role: "system", content }], "Be kind.")));
  expect(read("Be brief.")).toBe("<s>System: Be kind.\n\nBe brief.\n\nAssistant:");
  expect(read("Be kind.")).toBe("<s>System: Be kind.\n\nAssistant:");
});
