import { join } from "node:path";
import { expect, test } from "vitest";
import { hubSettings } from "../../../src/adapters/hub/hub-settings.ts";
import { HubUpload } from "../../../src/adapters/hub/hub-upload.ts";
import { HUB_TOKEN, hubUploadStandIn } from "../../support/hub-upload-stand-in.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { pythonEnv } from "../support/python.ts";

test("a stand-in for the Hub gets the same requests from us as from huggingface_hub", async () => {
  const files = { "README.md": "# é", "model.gguf": "0123456".repeat(40_000) };
  const folder = scratchFolder(files);
  const [ours, theirs] = [await hubUploadStandIn(), await hubUploadStandIn()];
  const envOf = ({ url }) => ({ HF_ENDPOINT: url, HF_TOKEN: HUB_TOKEN, HF_HOME: scratchFolder(), HF_HUB_OFFLINE: "0" });

  const upload = await HubUpload.to({ repo: "me/router", isPublic: false }, hubSettings(envOf(ours)));
  await upload.commit(folder, Object.keys(files), "Export", () => {});
  const python = await pythonEnv("hub", ["huggingface_hub==2.8.0"]);
  const quiet = { HF_HUB_DISABLE_XET: "1", HF_HUB_DISABLE_TELEMETRY: "1" };
  await python.run(
    join(import.meta.dirname, "hub_upload.py"),
    { folder, names: Object.keys(files) },
    { ...envOf(theirs), ...quiet },
  );

  // We also read whether the repository is private, and they also have the card checked.
  const uploads = ({ requests }) =>
    requests.filter(({ method, path }) => method === "POST" && !path.includes("validate-yaml"));
  expect(uploads(ours)).toHaveLength(6);
  expect(uploads(ours)).toEqual(uploads(theirs));
  expect(ours.repos).toEqual(theirs.repos);
});
