import { execFileSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import {
  curlCommand,
  draftOf,
  faultsOf,
  messagesByField,
  toSpec,
  WHOLE_FORM,
} from "../../../src/adapters/web/views/new-run/draft.ts";
import { fieldsOf } from "../../../src/adapters/web/views/new-run/fields.ts";
import { RUN_KIND_FORMS } from "../../../src/adapters/web/views/new-run/kinds.ts";
import { kindNameSchema } from "../../../src/domain/runs/spec-schemas.ts";
import { serve } from "../../support/service.ts";

describe("the form for a new run", () => {
  it("follows the service's own schemas, and puts its refusals beside their fields", async () => {
    const service = await serve();
    const document = await service.get("/openapi.json");
    await service.upload("pairs", "text,label\nhello,hi\n");

    expect(Object.keys(RUN_KIND_FORMS)).toEqual(kindNameSchema.options);
    for (const [kind, { mainKeys }] of Object.entries(RUN_KIND_FORMS)) {
      expect(fieldsOf(document, kind).map(({ key }) => key)).toEqual(expect.arrayContaining(mainKeys));
    }

    const link = { model: "builtin/tiny", dataset: "pairs", input: "text", target: "label" };
    const fill = (kind, typed) => {
      const fields = fieldsOf(document, kind);
      const draft = draftOf(fields, { ...link, ...typed });
      return { fields, draft, ...toSpec(kind, fields, draft) };
    };
    expect(fill("sft", { learning_rate: "5e-4", drop_last: "false", note: "12", epochs: " " }).spec).toEqual({
      kind: "sft",
      base_model: "builtin/tiny",
      dataset: "pairs",
      columns: { input: "text", target: "label" },
      learning_rate: 0.0005,
      drop_last: false,
      note: "12",
    });
    const unreadable = fill("eval", { limit: "ten", scorers: "[exact", solvers: "&loop [*loop]" }).faults;
    expect(unreadable.map(({ where }) => where)).toEqual(["limit", "solvers", "scorers"]);

    const blamed = async (kind, typed) => {
      const { fields, draft, spec } = fill(kind, typed);
      const { body } = await service.post("/v1/runs", spec);
      return [
        ...messagesByField(faultsOf({ message: body.detail, faults: body.faults }, fields, draft), fields).keys(),
      ];
    };
    expect(await blamed("sft", { epochs: "0", batch_size: "1.5" })).toEqual(["epochs", "batch_size"]);
    expect(await blamed("sft", { model: "nobody" })).toEqual(["base_model"]);
    expect(await blamed("sft", { dataset: "pears" })).toEqual(["dataset"]);
    expect(await blamed("sft", { input: "", target: "" })).toEqual(["columns.input"]);
    expect(await blamed("eval", { target: "lable" })).toEqual(["columns.target"]);
    expect(await blamed("pipeline", { output: "out", steps: "[{type: generate}]" })).toEqual(["steps"]);
  });

  it("keeps a fault that has no field", () => {
    const placed = messagesByField([{ where: "module", message: "it has changed." }], []);
    expect(placed.get(WHOLE_FORM)).toBe("module: it has changed.");
  });

  it.skipIf(process.platform === "win32")("quotes a curl command so that a shell passes the spec on unchanged", () => {
    const spec = { kind: "sft", note: `it's "$HOME" \`pwd\` $(pwd) \\ !! é\n'` };
    const script = `curl() { printf '%s\\0' "$@"; }\n${curlCommand("http://[::1]:7463", spec, true)}`;
    const words = execFileSync("/bin/sh", ["-c", script], { encoding: "utf8", env: { TUNESMITH_API_KEY: "k" } }).split(
      "\0",
    );
    expect(words.slice(0, 3)).toEqual(["http://[::1]:7463/v1/runs", "-H", "Authorization: Bearer k"]);
    expect(JSON.parse(words[words.indexOf("-d") + 1])).toEqual(spec);
  });
});
