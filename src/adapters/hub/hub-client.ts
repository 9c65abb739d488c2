import { z } from "zod";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { retryAfterMs } from "../../domain/retry.ts";
import { finalUrl, HttpClient, type OutboundResponse } from "../shared/http-client.ts";
import { type HubSettings, hubToken } from "./hub-settings.ts";

export const COMMIT = /^[0-9a-f]{40}$/;

export interface RemoteFile {
  readonly path: string;
  readonly size: number;
  /** The file's name in the cache: its SHA-256 if it is a large (LFS) file, and otherwise its git blob id. */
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

/** A parsed response, and the URL of the next page if there is one. */
type HubPage<T> = { value: T; next?: string };

interface HubRequestOptions {
  readonly signal: AbortSignal | undefined;
  readonly timeoutMs: number;
  readonly headers?: Record<string, string>;
}

/** The Hub answered 429. It counts requests over five minutes, so this error is not retried. */
export class HubRateLimitError extends TunesmithError {
  constructor(headers: OutboundResponse["headers"], hasToken: boolean) {
    // The header looks like `RateLimit: "api";r=0;t=55`, where t is the seconds until the limit resets.
    const reset = /;\s*t=(\d+)/.exec(`${headers.ratelimit}`)?.[1];
    const waitMs = reset ? Number(reset) * 1000 : retryAfterMs(headers);
    const wait = waitMs === undefined ? "five minutes" : `${Math.ceil(waitMs / 1000)} s`;
    const advice = hasToken ? "" : ", or set HF_TOKEN for a limit of your own";
    super("hub_unreachable", `The Hub's rate limit has been reached. Try again in ${wait}${advice}.`);
  }
}

/**
 * A client of the Hugging Face Hub's HTTP API. It rejects with `unknown_model` or `unknown_dataset` when the Hub
 * refuses a repository, and with `hub_unreachable` when the Hub gives no usable response.
 */
export class HubClient {
  private readonly http: HttpClient;

  constructor(
    private readonly settings: HubSettings,
    private readonly kind: "models" | "datasets" = "models",
  ) {
    this.http = new HttpClient(settings.env);
  }

  async commitOf(repo: string, revision: string, signal?: AbortSignal): Promise<string> {
    const url = `${this.settings.endpoint}/api/${this.kind}/${repo}/revision/${encodeURIComponent(revision)}`;
    return (await this.lookUp(repo, url, revisionSchema, signal)).value.sha;
  }

  async list(repo: string, commit: string, signal?: AbortSignal): Promise<RemoteFile[]> {
    const files: RemoteFile[] = [];
    let url: string | undefined = `${this.settings.endpoint}/api/${this.kind}/${repo}/tree/${commit}?recursive=true`;
    while (url) {
      const page: HubPage<z.infer<typeof treeSchema>> = await this.lookUp(repo, url, treeSchema, signal);
      for (const { type, path, size, oid, lfs } of page.value) {
        if (type === "file") files.push({ path, size, hash: lfs?.oid ?? oid });
      }
      url = page.next;
    }
    return files;
  }

  /** Streams a file from `offset` on. A server may ignore the range, so `start` is the real first offset. */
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

  private async lookUp<T>(repo: string, url: string, schema: z.ZodType<T>, signal?: AbortSignal): Promise<HubPage<T>> {
    const { body, headers } = await this.get(repo, url, { signal, timeoutMs: this.settings.lookupTimeoutMs });
    try {
      return { value: schema.parse(await body.json()), next: /<([^>]+)>;\s*rel="next"/.exec(`${headers.link}`)?.[1] };
    } catch (cause) {
      throw this.failure(new Error("its answer was not the Hub's", { cause }), signal);
    }
  }

  private async get(repo: string, url: string, options: HubRequestOptions): Promise<OutboundResponse> {
    const { signal, timeoutMs } = options;
    const isHub = (address: string | URL): boolean =>
      new URL(address).origin === new URL(this.settings.endpoint).origin;
    try {
      const token = await hubToken(this.settings);
      const response = await this.http.request(url, {
        signal,
        headersTimeout: timeoutMs,
        bodyTimeout: timeoutMs,
        headers: { ...options.headers, authorization: token && isHub(url) ? `Bearer ${token}` : undefined },
        // Large files redirect to a CDN, which is not sent the token.
        followRedirects: true,
      });
      const { statusCode, headers, body } = response;
      if (statusCode < 300) return response;
      await body.dump();
      if (statusCode === 429) throw new HubRateLimitError(headers, token !== "");
      if ([401, 403, 404].includes(statusCode) && isHub(finalUrl(response) ?? url)) {
        throw (this.kind === "models" ? unknownModel : unknownDataset)(repo, headers["x-error-code"]);
      }
      throw new Error(statusCode < 400 && headers.location ? "too many redirects" : `HTTP ${statusCode}`);
    } catch (cause) {
      throw this.failure(cause, signal);
    }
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

/** The Hub gives the same response for a private model and a missing one, so the message covers both. */
export function unknownModel(repo: string, errorCode: unknown): TunesmithError {
  const message =
    errorCode === "GatedRepo"
      ? `${repo} is gated. Accept its terms on its Hub page, then set HF_TOKEN.`
      : errorCode === "RevisionNotFound"
        ? `${repo} has no such revision on the Hub. Check the branch, tag or commit.`
        : `The Hub has no model ${repo} that you may read. Check the spelling; a private or gated model needs HF_TOKEN.`;
  return new TunesmithError("unknown_model", message);
}

function unknownDataset(repo: string, errorCode: unknown): TunesmithError {
  const message =
    errorCode === "GatedRepo"
      ? unknownModel(repo, errorCode).message
      : errorCode === "RevisionNotFound"
        ? `The Hub has no Parquet copy of ${repo}. Download its files, and upload them.`
        : `The Hub has no dataset ${repo} that you may read. Check the spelling; a private or gated one needs HF_TOKEN.`;
  return new TunesmithError("unknown_dataset", message);
}
