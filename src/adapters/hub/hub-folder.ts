import { readFile } from "node:fs/promises";
import { join, posix } from "node:path";
import { TunesmithError } from "../../domain/errors.ts";
import type { HubFolderSettings } from "../../domain/models/hub.ts";
import { HubOfflineError } from "../../domain/models/hub.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import { cacheFile } from "./download.ts";
import { HubClient } from "./hub-client.ts";
import { type HubSettings, hubSettings } from "./hub-settings.ts";
import { RepoCache } from "./repo-cache.ts";

/**
 * Reads files from a folder of a Hub repository. Each is downloaded only when it is read, since there may be hundreds.
 */
export class HubFolder implements Pick<ArtifactStore, "read"> {
  private readonly settings: HubSettings;
  private readonly client: HubClient;
  private readonly cache: RepoCache;

  constructor(
    private readonly location: HubFolderSettings,
    env: EnvVars,
  ) {
    this.settings = hubSettings(env);
    this.client = new HubClient(this.settings);
    this.cache = new RepoCache(this.settings.cacheFolder, location.hub);
  }

  async read(file: string): Promise<Uint8Array> {
    const path = posix.join(this.location.path ?? "", file);
    const commit = await this.commit();
    if (!this.cache.has(commit, path) && !this.cache.isAbsent(commit, path)) {
      this.refuseIfOffline(path);
      const files = await this.client.list(this.location.hub, commit);
      const listed = files.find((each) => each.path === path);
      await cacheFile(this.client, this.cache, { repo: this.location.hub, commit, path }, listed, {});
    }
    if (this.cache.has(commit, path)) return readFile(join(this.cache.snapshot(commit), path));
    throw new TunesmithError("not_found", `${this.location.hub} has no ${path}.`);
  }

  /**
   * A branch is resolved once and then read from the cache, so that a config and its weights come from the same commit.
   */
  private async commit(): Promise<string> {
    const { hub, revision } = this.location;
    const known = await this.cache.commitOf(revision);
    if (known) return known;
    this.refuseIfOffline(revision);
    const commit = await this.client.commitOf(hub, revision);
    await this.cache.setRef(revision, commit);
    return commit;
  }

  private refuseIfOffline(wanted: string): void {
    if (!this.settings.offline) return;
    const message = `${wanted} of ${this.location.hub} is not in the cache, and HF_HUB_OFFLINE is set. Unset it to download.`;
    throw new HubOfflineError(message);
  }
}
