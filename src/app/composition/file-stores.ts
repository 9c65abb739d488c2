import { join } from "node:path";
import { FolderArtifactStore } from "../../adapters/artifacts/folder-artifact-store.ts";
import { ChromaVectorStore } from "../../adapters/vectors/chroma-vector-store.ts";
import { LibsqlVectorStore } from "../../adapters/vectors/libsql-vector-store.ts";
import { noVectorStore } from "../../adapters/vectors/no-vector-store.ts";
import { TunesmithError } from "../../domain/errors.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { VectorStore } from "../../ports/vector-store.ts";
import type { Config } from "../config/config.ts";

export async function openArtifacts(config: Config, dataDir: string): Promise<ArtifactStore> {
  const { artifacts, database, env } = config;
  if (artifacts.type === "s3") {
    const { S3ArtifactStore } = await import("../../adapters/artifacts/s3-artifact-store.ts");
    return S3ArtifactStore.open(artifacts, env);
  }
  if (database.type === "postgres" && artifacts.path === undefined) {
    throw new TunesmithError(
      "invalid_config",
      "artifacts: with PostgreSQL, any node may need a checkpoint that another wrote, so they cannot stay in each " +
        "node's own data folder. Set artifacts to {type: s3, bucket: NAME}, or to {type: folder, path: A_SHARED_MOUNT}.",
    );
  }
  return new FolderArtifactStore(artifactFolder(config, dataDir));
}

/**
 * The local artifact folder. Trackers write there even when artifacts are in a bucket, since a bucket cannot append to
 * files.
 */
export function artifactFolder({ artifacts }: Config, dataDir: string): string {
  return (artifacts.type === "folder" && artifacts.path) || join(dataDir, "artifacts");
}

export function openVectors({ vectors, database, env }: Config, dataDir: string): VectorStore {
  if (vectors.type === "chroma") return new ChromaVectorStore(vectors, env);
  return database.type === "postgres" ? noVectorStore : new LibsqlVectorStore(vectorFile(dataDir));
}

export function vectorFile(dataDir: string): string {
  return join(dataDir, "vectors.db");
}
