import { chmodSync, statSync } from "node:fs";
import { join } from "node:path";
import { request } from "undici";
import { describe, expect, test } from "vitest";
import { backUpTo, restoreFrom } from "../../src/app/composition/backup.ts";
import { loadConfig } from "../../src/app/config/load-config.ts";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve } from "../support/service.ts";

const modeOf = (path) => (statSync(path).mode & 0o7777).toString(8);

function folderWithMode(mode) {
  const folder = scratchFolder();
  chmodSync(folder, mode);
  return folder;
}

describe.skipIf(process.platform === "win32")("other users of the machine", () => {
  test("cannot read a new or an older data folder, a backup or a restored folder", async () => {
    const [fresh, restored, file] = ["data", "restored", "backup.tar"].map((name) => join(scratchFolder(), name));
    const [older, emptyTarget] = [folderWithMode(0o755), folderWithMode(0o755)];
    const config = loadConfig({ env: {} });
    for (const dataDir of [fresh, older]) await serve({ dataDir });
    await backUpTo(file, config, fresh, () => {});
    for (const target of [restored, emptyTarget]) await restoreFrom(file, config, target, () => {});
    expect([fresh, older, restored, emptyTarget, file].map(modeOf)).toEqual(["700", "700", "700", "700", "600"]);
  });

  test("keep a folder that is shared as /tmp is", async () => {
    const { dataDir } = await serve({ dataDir: folderWithMode(0o1777) });
    expect(modeOf(dataDir)).toBe("1777");
  });
});

test("another site's page can link to the web page, but cannot load or link to the API", async () => {
  const api = await serve();
  async function status(path, site, more = {}) {
    const { statusCode, body } = await request(api.url + path, { headers: { "sec-fetch-site": site, ...more } });
    await body.dump();
    return statusCode;
  }
  const link = { "sec-fetch-mode": "navigate", "sec-fetch-dest": "document" };
  for (const site of ["cross-site", "same-site"]) {
    for (const path of ["/v1/runs", "/v1/export?model=e001-final", "/api/v1/training_runs", "/metrics"]) {
      expect([await status(path, site), await status(path, site, link)], path).toEqual([403, 403]);
    }
    for (const path of ["/", "/docs"]) expect(await status(path, site, link), path).toBe(await status(path, "none"));
  }
  for (const site of ["same-origin", "none"]) expect(await status("/v1/runs", site)).toBe(200);
});
