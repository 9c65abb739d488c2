import { join } from "node:path";
import { FolderArtifactStore } from "../../adapters/artifacts/folder-artifact-store.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { Config } from "../config/config.ts";

export async function openArtifacts(config: Config, dataDir: string): Promise<ArtifactStore> {
  return new FolderArtifactStore(artifactFolder(config, dataDir));
}

/** Trackers append to files, which a bucket cannot do, so they always write here. */
export function artifactFolder({ artifacts }: Config, dataDir: string): string {
  return artifacts.path ?? join(dataDir, "artifacts");
}
