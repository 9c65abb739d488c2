import { readFile } from "node:fs/promises";
import { type Dispatcher, EnvHttpProxyAgent, request } from "undici";
import { z } from "zod";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import type { HubSettings } from "./hub-settings.ts";

export const COMMIT = /^[0-9a-f]{40}$/;
const MAX_REDIRECTS = 10;

export interface RemoteFile {
  readonly path: string;
  readonly size: number;
  /** SHA-256 for a large file, and git's blob id for a small one. It names the file in the cache. */
  readonly hash: string;
}

const revisionSchema = z.object({ sha: z.string().regex(COMMIT) });
const treeSchema = z.array(
  z.object({
    type: z.string(),
    path: z.string(),
    size: z.number().default(0),
    oid: z.string(),
    lfs: z.object({ oid: z.string() }).nullish(),
  }),
);

interface HubRequestOptions {
  readonly signal: AbortSignal | undefined;
  readonly timeoutMs: number;
  readonly headers?: Record<string, string>;
}

/** The Hub counts requests over five minutes, so asking again at once is of no use. */
export class HubRateLimitError extends TunesmithError {
  constructor(headers: Dispatcher.ResponseData["headers"], hasToken: boolean) {
    // As in `RateLimit: "api";r=0;t=55`, where t is the seconds until the count starts again.
    const seconds = /;\s*t=(\d+)/.exec(`${headers.ratelimit}`)?.[1] ?? /^\d+$/.exec(`${headers["retry-after"]}`)?.[0];
    const wait = seconds ? `${seconds} s` : "five minutes";
    const advice = hasToken ? "" : ", or set HF_TOKEN for a limit of your own";
    super("hub_unreachable", `The Hub's rate limit has been reached. Try again in ${wait}${advice}.`);
  }
}

/** The Hub's HTTP API. Rejects with `unknown_model` or `unknown_dataset` for a no, and `hub_unreachable` for silence. */
export class HubClient {
  private dispatcher: Dispatcher | undefined;

  constructor(
    private readonly settings: HubSettings,
    private readonly kind: "models" | "datasets" = "models",
  ) {}

  async commitOf(repo: string, revision: string, signal?: AbortSignal): Promise<string> {
    const url = `${this.settings.endpoint}/api/${this.kind}/${repo}/revision/${encodeURIComponent(revision)}`;
    return (await this.lookUp(repo, url, revisionSchema, signal)).value.sha;
  }

  async list(repo: string, commit: string, signal?: AbortSignal): Promise<RemoteFile[]> {
    const files: RemoteFile[] = [];
    let url: string | undefined = `${this.settings.endpoint}/api/${this.kind}/${repo}/tree/${commit}?recursive=true`;
    while (url) {
      const page: { value: z.infer<typeof treeSchema>; next?: string } = await this.lookUp(
        repo,
        url,
        treeSchema,
        signal,
      );
      for (const { type, path, size, oid, lfs } of page.value) {
        if (type === "file") files.push({ path, size, hash: lfs?.oid ?? oid });
      }
      url = page.next;
    }
    return files;
  }

  /** The file's bytes from `offset` on. A server may ignore the range, so `start` says where they really begin. */
  async read(
    file: { repo: string; commit: string; path: string },
    offset: number,
    signal?: AbortSignal,
  ): Promise<{ start: number; chunks: AsyncIterable<Uint8Array> }> {
    const path = file.path.split("/").map(encodeURIComponent).join("/");
    const { statusCode, body } = await this.get(
      file.repo,
      `${this.settings.endpoint}/${this.kind === "models" ? "" : "datasets/"}${file.repo}/resolve/${file.commit}/${path}`,
      { signal, timeoutMs: this.settings.downloadTimeoutMs, headers: offset > 0 ? { range: `bytes=${offset}-` } : {} },
    );
    return { start: statusCode === 206 ? offset : 0, chunks: this.chunksOf(body, signal) };
  }

  private async *chunksOf(body: AsyncIterable<Uint8Array>, signal?: AbortSignal): AsyncIterable<Uint8Array> {
    try {
      yield* body;
    } catch (cause) {
      throw this.failure(cause, signal);
    }
  }

  private async lookUp<T>(
    repo: string,
    url: string,
    schema: z.ZodType<T>,
    signal: AbortSignal | undefined,
  ): Promise<{ value: T; next?: string }> {
    const { body, headers } = await this.get(repo, url, { signal, timeoutMs: this.settings.lookupTimeoutMs });
    try {
      return { value: schema.parse(await body.json()), next: /<([^>]+)>;\s*rel="next"/.exec(`${headers.link}`)?.[1] };
    } catch (cause) {
      throw this.failure(new Error("its answer was not the Hub's", { cause }), signal);
    }
  }

  private async get(repo: string, address: string, call: HubRequestOptions): Promise<Dispatcher.ResponseData> {
    try {
      // Made on first use, so that a bad proxy variable troubles only those who need the network.
      this.dispatcher ??= new EnvHttpProxyAgent(this.settings.proxies);
      const token = await this.token();
      let url = new URL(address);
      for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
        // Large files redirect to a CDN, which has no business seeing the token.
        const atHub = url.origin === new URL(this.settings.endpoint).origin;
        const response = await request(url, {
          dispatcher: this.dispatcher,
          signal: call.signal,
          headersTimeout: call.timeoutMs,
          bodyTimeout: call.timeoutMs,
          headers: {
            "user-agent": "tunesmith",
            ...call.headers,
            ...(token && atHub ? { authorization: `Bearer ${token}` } : {}),
          },
        });
        const { statusCode, headers, body } = response;
        if (statusCode < 300) return response;
        await body.dump();
        if (statusCode === 429) throw new HubRateLimitError(headers, token !== "");
        if (atHub && [401, 403, 404].includes(statusCode))
          throw (this.kind === "models" ? refusal : datasetRefusal)(repo, headers["x-error-code"]);
        if (statusCode >= 400 || !headers.location) throw new Error(`HTTP ${statusCode}`);
        url = new URL(`${headers.location}`, url);
      }
      throw new Error("too many redirects");
    } catch (cause) {
      throw this.failure(cause, call.signal);
    }
  }

  private async token(): Promise<string> {
    return this.settings.token ?? (await readFile(this.settings.tokenFile, "utf8").catch(() => "")).trim();
  }

  private failure(cause: unknown, signal: AbortSignal | undefined): unknown {
    if (signal?.aborted) return signal.reason;
    if (cause instanceof TunesmithError) return cause;
    const hub = this.settings.endpoint.replace(/\/\/[^/]*@/, "//");
    return new TunesmithError(
      "hub_unreachable",
      `The Hub at ${hub} cannot be reached (${messageOf(cause)}). Check the network, HTTPS_PROXY and HF_ENDPOINT, or use ${this.kind === "models" ? "a model folder" : "a local file"}.`,
    );
  }
}

/** The Hub answers alike for a private model and a missing one. */
export function refusal(repo: string, errorCode: unknown): TunesmithError {
  const message =
    errorCode === "GatedRepo"
      ? `${repo} is gated. Accept its terms on its Hub page, then set HF_TOKEN.`
      : errorCode === "RevisionNotFound"
        ? `${repo} has no such revision on the Hub. Check the branch, tag or commit.`
        : `The Hub has no model ${repo} that you may read. Check the spelling; a private or gated model needs HF_TOKEN.`;
  return new TunesmithError("unknown_model", message);
}

function datasetRefusal(repo: string, errorCode: unknown): TunesmithError {
  const message =
    errorCode === "GatedRepo"
      ? refusal(repo, errorCode).message
      : errorCode === "RevisionNotFound"
        ? `The Hub has no Parquet copy of ${repo}. Download its files, and upload them.`
        : `The Hub has no dataset ${repo} that you may read. Check the spelling; a private or gated one needs HF_TOKEN.`;
  return new TunesmithError("unknown_dataset", message);
}
