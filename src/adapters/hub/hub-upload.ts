/** Uploads a model's files to the Hugging Face Hub in one commit, with the requests that huggingface_hub sends without Xet. */

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { hasCode, messageOf, TunesmithError } from "../../domain/errors.ts";
import { backoffMs, withRetries } from "../../domain/retry.ts";
import { HttpClient, type OutboundRequest, type OutboundResponse } from "../shared/http-client.ts";
import { type HubSettings, hubToken } from "./hub-settings.ts";

export interface HubUploadTarget {
  /** `owner/name`. The repository is created if it does not exist. */
  readonly repo: string;
  /** Without this, a new repository is private, and a public one is refused. */
  readonly isPublic: boolean;
  readonly signal?: AbortSignal;
}

type OnUpload = (progress: { file: string; bytes: number; totalBytes: number }) => void;

interface LocalFile {
  readonly name: string;
  readonly path: string;
  readonly size: number;
}

const REPO = /^\w[\w.-]*\/\w[\w.-]*$/;
/** The Hub looks at this many of a file's first bytes to choose between git and LFS. */
const SAMPLE_BYTES = 512;
const LFS_HEADERS = { accept: "application/vnd.git-lfs+json", "content-type": "application/vnd.git-lfs+json" };
const ATTEMPTS = 4;
const BACKOFF = { initialMs: 500, maxMs: 8000 };
/** The files that transformers and PEFT load without being given their names. */
const WEIGHTS = /^[^/]*\.safetensors(\.index\.json)?$/;

const repoSchema = z.object({
  private: z.boolean(),
  siblings: z.array(z.object({ rfilename: z.string() })).default([]),
});
const modesSchema = z.object({
  files: z.array(
    z.object({ path: z.string(), uploadMode: z.enum(["lfs", "regular"]), shouldIgnore: z.boolean().nullish() }),
  ),
});
const actionSchema = z.object({ href: z.url(), header: z.record(z.string(), z.coerce.string()).nullish() });
const batchSchema = z.object({
  objects: z.tuple([
    z.object({
      /** Absent if the Hub has the content already. */
      actions: z.object({ upload: actionSchema, verify: actionSchema.nullish() }).nullish(),
      error: z.object({ message: z.string() }).optional(),
    }),
  ]),
});

export class HubUpload {
  private readonly http: HttpClient;

  private constructor(
    private readonly settings: HubSettings,
    private readonly token: string,
    private readonly target: HubUploadTarget,
  ) {
    this.http = new HttpClient(settings.env);
  }

  /** Makes the checks that need no request, so that a mistake is found before a long export. */
  static async to(target: HubUploadTarget, settings: HubSettings): Promise<HubUpload> {
    if (!REPO.test(target.repo)) {
      throw new TunesmithError("invalid_request", `"${target.repo}" is not a repository on the Hub. Write OWNER/NAME.`);
    }
    if (settings.offline) throw new TunesmithError("invalid_config", "Unset HF_HUB_OFFLINE to push to the Hub.");
    const token = await hubToken(settings);
    if (token) return new HubUpload(settings, token, target);
    throw new TunesmithError("unauthorized", "Pushing to the Hub needs a token that may write. Set HF_TOKEN.");
  }

  /** Commits the named files of a folder. The repository's files change only if every upload succeeds. */
  async commit(
    folder: string,
    names: readonly string[],
    summary: string,
    onUpload: OnUpload,
  ): Promise<{ url: string; commit: string; private: boolean }> {
    const { repo } = this.target;
    try {
      const isPrivate = await this.prepareRepo(names);
      const files: LocalFile[] = [];
      for (const name of names)
        files.push({ name, path: join(folder, name), size: (await stat(join(folder, name))).size });
      const large = await this.largeFiles(files);

      const lines: object[] = [{ key: "header", value: { summary, description: "" } }];
      for (const file of files) {
        const { name: path, size } = file;
        if (large.has(path)) {
          lines.push({
            key: "lfsFile",
            value: { path, algo: "sha256", oid: await this.uploadLarge(file, onUpload), size },
          });
        } else {
          lines.push({
            key: "file",
            value: { content: await readFile(file.path, "base64"), path, encoding: "base64" },
          });
        }
      }
      const body = lines.map((line) => `${JSON.stringify(line)}\n`).join("");
      const headers = { "content-type": "application/x-ndjson" };
      const { commitOid } = await this.ask(`/api/models/${repo}/commit/main`, z.object({ commitOid: z.string() }), {
        body,
        headers,
      });
      return { url: `${this.address}/${repo}`, commit: commitOid, private: isPrivate };
    } finally {
      await this.http.close();
    }
  }

  /** Creates the repository if need be, checks that it may take the files, and returns whether it is private. */
  private async prepareRepo(names: readonly string[]): Promise<boolean> {
    const { repo, isPublic } = this.target;
    const [organization, name] = repo.split("/");
    const body = JSON.stringify({ name, organization, visibility: isPublic ? "public" : "private" });
    // A repository may exist already, and a token may be allowed to write to it but not to create one.
    const refusal = await this.ask("/api/repos/create", z.unknown(), { body }).then(
      () => undefined,
      (error: unknown) => {
        if (hasCode(error, "conflict") || hasCode(error, "forbidden")) return error;
        throw error;
      },
    );
    const found = await this.ask(`/api/models/${repo}`, repoSchema, { method: "GET" }).catch((error: unknown) => {
      throw refusal ?? error;
    });
    if (!found.private && !isPublic) {
      throw new TunesmithError(
        "conflict",
        `${repo} is public. Add --public to push to it, or name another repository.`,
      );
    }
    const stale = found.siblings.find(({ rfilename }) => WEIGHTS.test(rfilename) && !names.includes(rfilename));
    if (stale && names.some((each) => WEIGHTS.test(each))) {
      const fact = `${repo} has ${stale.rfilename}, which this export would not replace, and which could be loaded with it.`;
      throw new TunesmithError("conflict", `${fact} Name another repository.`);
    }
    return found.private;
  }

  /** Asks which of the files go through LFS. */
  private async largeFiles(files: readonly LocalFile[]): Promise<Set<string>> {
    const samples = [];
    for (const { name, path, size } of files) {
      const sample = await buffer(createReadStream(path, { end: SAMPLE_BYTES - 1 }));
      samples.push({ path: name, sample: sample.toString("base64"), size });
    }
    const path = `/api/models/${this.target.repo}/preupload/main`;
    const modes = (await this.ask(path, modesSchema, { body: JSON.stringify({ files: samples }) })).files;
    const ignored = modes.find(({ shouldIgnore }) => shouldIgnore);
    if (ignored)
      throw new TunesmithError(
        "conflict",
        `The .gitignore of ${this.target.repo} excludes ${ignored.path}. Change it.`,
      );
    return new Set(modes.flatMap(({ path, uploadMode }) => (uploadMode === "lfs" ? path : [])));
  }

  /** Stores a file's content in LFS, whole or in the parts that the Hub asks for, and returns its hash. */
  private async uploadLarge(file: LocalFile, onUpload: OnUpload): Promise<string> {
    const { repo, signal } = this.target;
    const hash = createHash("sha256");
    for await (const chunk of createReadStream(file.path, { signal })) hash.update(chunk);
    const object = { oid: hash.digest("hex"), size: file.size };

    const batch = { operation: "upload", transfers: ["basic", "multipart"], objects: [object], hash_algo: "sha256" };
    const request = { headers: LFS_HEADERS, body: JSON.stringify({ ...batch, ref: { name: "main" } }) };
    const [{ actions, error }] = (await this.ask(`/${repo}.git/info/lfs/objects/batch`, batchSchema, request)).objects;
    if (error) throw new TunesmithError("hub_unreachable", `The Hub refused ${file.name}: ${error.message}`);
    if (!actions) return object.oid;

    const { href, header } = actions.upload;
    if (header?.chunk_size === undefined) await this.put(href, file, [0, file.size], onUpload);
    else {
      const partSize = Number(header.chunk_size);
      const urls = Object.entries(header).filter(([key]) => /^\d+$/.test(key));
      if (urls.length !== Math.ceil(file.size / partSize))
        throw this.unreachable("it asked for the wrong number of parts");
      const parts = [];
      for (const [i, [, url]] of urls.sort(([a], [b]) => Number(a) - Number(b)).entries()) {
        const etag = await this.put(url, file, [i * partSize, Math.min((i + 1) * partSize, file.size)], onUpload);
        parts.push({ partNumber: i + 1, etag });
      }
      const body = JSON.stringify({ oid: object.oid, parts });
      await (await this.send(href, () => ({ method: "POST", headers: LFS_HEADERS, body }))).body.dump();
    }
    if (actions.verify) {
      const verify = this.withToken(actions.verify.href, { body: JSON.stringify(object) });
      await (await this.send(actions.verify.href, () => verify)).body.dump();
    }
    return object.oid;
  }

  /** Sends part of a file to a signed URL, which gets no token, and returns the part's ETag. */
  private async put(
    url: string,
    file: LocalFile,
    [start, end]: [number, number],
    onUpload: OnUpload,
  ): Promise<unknown> {
    async function* chunks(): AsyncGenerator<Uint8Array> {
      let bytes = start;
      for await (const chunk of createReadStream(file.path, { start, end: end - 1 })) {
        yield chunk;
        bytes += chunk.length;
        onUpload({ file: file.name, bytes, totalBytes: file.size });
      }
    }
    const headers = { "content-length": String(end - start) };
    const response = await this.send(url, () => ({ method: "PUT", headers, body: Readable.from(chunks()) }));
    await response.body.dump();
    return response.headers.etag;
  }

  private async ask<T>(path: string, schema: z.ZodType<T>, request: OutboundRequest): Promise<T> {
    const url = this.settings.endpoint + path;
    const { body } = await this.send(url, () => this.withToken(url, request));
    const answer = schema.safeParse(await body.json().catch(() => undefined));
    if (answer.success) return answer.data;
    throw this.unreachable("its answer was not the Hub's");
  }

  private withToken(url: string, { headers, ...request }: OutboundRequest): OutboundRequest {
    const isHub = new URL(url).origin === new URL(this.settings.endpoint).origin;
    const authorization = isHub ? `Bearer ${this.token}` : undefined;
    return { method: "POST", ...request, headers: { "content-type": "application/json", ...headers, authorization } };
  }

  /** Tries again after a lost connection or a server's error. `request` is called for each attempt, for a new body. */
  private send(url: string, request: () => OutboundRequest): Promise<OutboundResponse> {
    const { signal, repo } = this.target;
    const attempt = async (): Promise<OutboundResponse> => {
      const response = await this.http.request(url, { ...request(), signal });
      const { statusCode: status, body } = response;
      if (status < 300) return response;
      const said = z.object({ error: z.string() }).safeParse(await body.json().catch(() => undefined)).data?.error;
      const reason = `HTTP ${status}${said ? `: ${said.replaceAll(this.token, "[token]")}` : ""}`;
      if (status >= 500 || status === 429) throw new Error(reason);
      if (status === 401 || status === 403) {
        throw new TunesmithError(
          "forbidden",
          `The Hub refused the push (${reason}). Check that HF_TOKEN may write to ${repo}.`,
        );
      }
      throw new TunesmithError(
        status === 409 ? "conflict" : "invalid_request",
        `The Hub refused the push (${reason}).`,
      );
    };
    return withRetries(attempt, async (error, failures) => {
      signal?.throwIfAborted();
      if (error instanceof TunesmithError) throw error;
      if (failures === ATTEMPTS) throw this.unreachable(messageOf(error));
      await sleep(backoffMs(failures, BACKOFF), undefined, { signal });
    });
  }

  /** The endpoint without any password. */
  private get address(): string {
    return this.settings.endpoint.replace(/\/\/[^/]*@/, "//");
  }

  private unreachable(reason: string): TunesmithError {
    const advice = "Check the network, HTTPS_PROXY and HF_ENDPOINT.";
    return new TunesmithError("hub_unreachable", `The push to ${this.address} failed (${reason}). ${advice}`);
  }
}
