import { readFile } from "node:fs/promises";
import { join, posix } from "node:path";
import { TunesmithError } from "../../domain/errors.ts";
import type { HubFolderSettings } from "../../domain/models/hub.ts";
import { HubOfflineError } from "../../domain/models/hub.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import { takeFile } from "./download.ts";
import { HubClient } from "./hub-client.ts";
import { type HubSettings, hubSettings } from "./hub-settings.ts";
import { RepoCache } from "./repo-cache.ts";

/** A folder of a Hub repository, whose files are downloaded one at a time, since such a repository may hold hundreds. */
export class HubFolder implements Pick<ArtifactStore, "read"> {
  private readonly settings: HubSettings;
  private readonly client: HubClient;
  private readonly cache: RepoCache;

  constructor(
    private readonly place: HubFolderSettings,
    env: EnvVars,
  ) {
    this.settings = hubSettings(env);
    this.client = new HubClient(this.settings);
    this.cache = new RepoCache(this.settings.cacheFolder, place.hub);
  }

  async read(file: string): Promise<Uint8Array> {
    const path = posix.join(this.place.path ?? "", file);
    const commit = await this.commit();
    if (!this.cache.has(commit, path) && !this.cache.isAbsent(commit, path)) {
      this.refuseIfOffline(path);
      const files = await this.client.list(this.place.hub, commit);
      const listed = files.find((each) => each.path === path);
      await takeFile(this.client, this.cache, { repo: this.place.hub, commit, path }, listed, {});
    }
    if (this.cache.has(commit, path)) return readFile(join(this.cache.snapshot(commit), path));
    throw new TunesmithError("not_found", `${this.place.hub} has no ${path}.`);
  }

  /** A branch stays where the cache first saw it, so that a config and its weights come from one commit. */
  private async commit(): Promise<string> {
    const { hub, revision } = this.place;
    const known = await this.cache.commitOf(revision);
    if (known) return known;
    this.refuseIfOffline(revision);
    const commit = await this.client.commitOf(hub, revision);
    await this.cache.setRef(revision, commit);
    return commit;
  }

  private refuseIfOffline(wanted: string): void {
    if (!this.settings.offline) return;
    const message = `${wanted} of ${this.place.hub} is not in the cache, and HF_HUB_OFFLINE is set. Unset it to download.`;
    throw new HubOfflineError(message);
  }
}
