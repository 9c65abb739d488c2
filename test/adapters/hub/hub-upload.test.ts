import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hubSettings } from "../../../src/adapters/hub/hub-settings.ts";
import { HubUpload } from "../../../src/adapters/hub/hub-upload.ts";
import { HUB_TOKEN, hubUploadStandIn } from "../../support/hub-upload-stand-in.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";

const FILES = {
  "README.md": "é",
  "sub/tokenizer.json": "t".repeat(5000),
  "model.safetensors": "0123456".repeat(40_000),
};

async function push(hub, { files = FILES, env = {}, ...target } = {}) {
  const folder = scratchFolder(files);
  const settings = hubSettings({ HF_ENDPOINT: hub.url, HF_HOME: folder, HF_TOKEN: HUB_TOKEN, ...env });
  const upload = await HubUpload.to({ repo: "me/router", isPublic: false, ...target }, settings);
  return { folder, ...(await upload.commit(folder, Object.keys(files), "Export", () => {})) };
}

test("small, large and multipart files reach a new private repository, and only the Hub sees the token", async () => {
  const hub = await hubUploadStandIn();
  hub.failingPuts = 1;
  const { folder, ...pushed } = await push(hub);
  expect(pushed).toMatchObject({ url: `${hub.url}/me/router`, private: true });
  const { files } = hub.repos.get("me/router");
  for (const name of Object.keys(FILES))
    expect(files.get(name).equals(readFileSync(join(folder, name))), name).toBe(true);
  expect(hub.storeTokens).toEqual(Array(5).fill(undefined));

  await push(hub);
  expect(hub.storeTokens, "content that the Hub has is not sent again").toHaveLength(5);
});

test("nothing goes to a public repository unasked, or beside weights that it would not replace", async () => {
  const hub = await hubUploadStandIn();
  expect(await push(hub, { isPublic: true })).toMatchObject({ private: false });
  hub.requests.length = 0;
  await expect(push(hub)).rejects.toThrow("me/router is public");
  await expect(push(hub, { isPublic: true, files: { "adapter_model.safetensors": "a" } })).rejects.toThrow(
    "has model.safetensors",
  );
  expect(new Set(hub.requests.map(({ path }) => path))).toEqual(
    new Set(["/api/repos/create", "/api/models/me/router"]),
  );
});

test("a bad name, a missing token and a refused one each say what to do, and never show the token", async () => {
  const hub = await hubUploadStandIn();
  await expect(push(hub, { repo: "router" })).rejects.toThrow("OWNER/NAME");
  await expect(push(hub, { env: { HF_TOKEN: "" } })).rejects.toThrow("Set HF_TOKEN");
  expect(hub.requests).toEqual([]);
  const { message } = await push(hub, { env: { HF_TOKEN: "hf_wrong" } }).catch((error) => error);
  expect(message).toMatch(/HTTP 401.*may write to me\/router/);
  expect(message).not.toContain("hf_wrong");
});
