import { XMLParser } from "fast-xml-parser";
import pLimit from "p-limit";
import { z } from "zod";
import { TunesmithError } from "../../domain/errors.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { checkArtifactKey } from "../../domain/operations/storage/artifact-key.ts";
import type { ArtifactEntry, ArtifactStore } from "../../ports/artifact-store.ts";
import type { S3Settings } from "./s3-bucket.ts";
import { bucketUrl, S3Bucket } from "./s3-bucket.ts";

/** Objects are deleted with one request each, because not every S3 server supports bulk deletion. */
const DELETES_IN_FLIGHT = 16;

const xml = new XMLParser({ parseTagValue: false, trimValues: false, isArray: (name) => name === "Contents" });

const listingSchema = z.object({
  Contents: z.array(z.object({ Key: z.string(), Size: z.coerce.number() })).default([]),
  EncodingType: z.string().optional(),
  NextContinuationToken: z.string().optional(),
});
type ObjectListing = z.infer<typeof listingSchema>;

/** Stores artifacts in Amazon S3 or a compatible server, where each write is atomic. */
export class S3ArtifactStore implements ArtifactStore {
  private readonly root: string;

  private constructor(
    private readonly bucket: S3Bucket,
    private readonly settings: S3Settings,
  ) {
    this.root = settings.prefix && `${settings.prefix}/`;
  }

  /** Lists the bucket once, so that a wrong name or key fails at start-up rather than at a run's first checkpoint. */
  static async open(settings: S3Settings, env: EnvVars): Promise<S3ArtifactStore> {
    const store = new S3ArtifactStore(new S3Bucket(settings, env), settings);
    await store.listing({ prefix: store.root, "max-keys": "1" });
    return store;
  }

  async write(key: string, content: Uint8Array | string): Promise<void> {
    const body = typeof content === "string" ? Buffer.from(content) : content;
    await this.bucket.send({ method: "PUT", object: this.objectOf(key), body });
  }

  async read(key: string): Promise<Uint8Array> {
    const content = await this.bucket.send({ method: "GET", object: this.objectOf(key) });
    if (!content) throw new TunesmithError("not_found", `There is no artifact ${key}.`);
    return content;
  }

  async *list(folder: string): AsyncIterable<ArtifactEntry> {
    for await (const page of this.pages(folder === "" ? this.root : `${this.objectOf(folder)}/`)) {
      // Consoles and other tools represent a folder as an empty object whose name ends in a slash.
      const files = page.filter(({ key }) => !key.endsWith("/"));
      yield* files.map(({ key, bytes }) => ({ key: key.slice(this.root.length), bytes }));
    }
  }

  async remove(key: string): Promise<void> {
    await this.bucket.send({ method: "DELETE", object: this.objectOf(key) });
  }

  async removeFolder(folder: string): Promise<void> {
    const limit = pLimit(DELETES_IN_FLIGHT);
    try {
      for await (const page of this.pages(`${this.objectOf(folder)}/`)) {
        await limit.map(page, ({ key }) => this.bucket.send({ method: "DELETE", object: key }));
      }
    } finally {
      limit.clearQueue();
    }
  }

  /** Lists the objects under a prefix, a page at a time. The keys are the full names in the bucket. */
  private async *pages(prefix: string): AsyncIterable<ArtifactEntry[]> {
    let token: string | undefined;
    do {
      const listing = await this.listing({ prefix, ...(token && { "continuation-token": token }) });
      const decode = (key: string): string =>
        listing.EncodingType === "url" ? decodeURIComponent(key.replaceAll("+", " ")) : key;
      yield listing.Contents.map(({ Key, Size }) => ({ key: decode(Key), bytes: Size }));
      token = listing.NextContinuationToken;
    } while (token);
  }

  private async listing(query: Record<string, string>): Promise<ObjectListing> {
    // Keys are requested URL-encoded, because XML cannot carry every character that a key may have.
    const body = await this.bucket.send({
      method: "GET",
      query: { "list-type": "2", "encoding-type": "url", ...query },
    });
    try {
      return listingSchema.parse(xml.parse(new TextDecoder().decode(body)).ListBucketResult);
    } catch {
      const message = `What answers at ${bucketUrl(this.settings)} is not a bucket. Check artifacts.endpoint.`;
      throw new TunesmithError("invalid_config", message);
    }
  }

  private objectOf(key: string): string {
    checkArtifactKey(key);
    return this.root + key;
  }
}
