import { subtle } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { AwsV4Signer } from "aws4fetch";
import { hasCode, messageOf, TunesmithError } from "../../domain/errors.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { backoffMs, withRetries } from "../../domain/retry.ts";
import { HttpClient } from "../shared/http-client.ts";

/** The config's `artifacts` section when its type is `s3`. Each `_env` key names an environment variable. */
export interface S3Settings {
  readonly bucket: string;
  readonly endpoint?: string;
  readonly region: string;
  readonly prefix: string;
  readonly access_key_env: string;
  readonly secret_key_env: string;
  readonly session_token_env?: string;
  readonly wait_seconds: number;
}

const BACKOFF = { initialMs: 100, maxMs: 2000 };
const IDLE_TIMEOUT_MS = 30_000;
/** The timeout for a response includes the upload, which is allowed to be as slow as 100 kB a second. */
const SLOWEST_BYTES_PER_MS = 100;

export interface S3Request {
  readonly method: "GET" | "PUT" | "DELETE";
  /** Absent for a request to the bucket itself. */
  readonly object?: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly body?: Uint8Array;
}

/** Sends signed requests to one bucket. Credentials come only from environment variables. */
export class S3Bucket {
  private readonly settings: S3Settings;
  private readonly url: string;
  private readonly keys: { accessKeyId: string; secretAccessKey: string; sessionToken: string | undefined };
  private readonly http: HttpClient;

  constructor(settings: S3Settings, env: EnvVars) {
    const tokenVariable = settings.session_token_env ?? usualTokenVariable(settings, env);
    this.settings = { ...settings, session_token_env: tokenVariable };
    this.url = bucketUrl(settings);
    this.keys = {
      accessKeyId: keyIn(env, settings.access_key_env),
      secretAccessKey: keyIn(env, settings.secret_key_env),
      sessionToken: tokenVariable && keyIn(env, tokenVariable),
    };
    this.http = new HttpClient(env);
  }

  /** Returns the response body, or undefined for a missing object. All requests are idempotent, and are retried. */
  async send(request: S3Request): Promise<Uint8Array | undefined> {
    const digest = Buffer.from(await subtle.digest("SHA-256", request.body ?? new Uint8Array())).toString("hex");
    const deadline = performance.now() + this.settings.wait_seconds * 1000;
    return withRetries(
      () => this.attempt(request, digest),
      (error, failures) => {
        // There is always one retry, because a single stalled connection can use up the whole wait.
        if (!hasCode(error, "storage_unavailable") || (failures > 1 && performance.now() >= deadline)) throw error;
        return sleep(backoffMs(failures, BACKOFF));
      },
    );
  }

  private async attempt(request: S3Request, digest: string): Promise<Uint8Array | undefined> {
    const { settings, http } = this;
    const { method, body } = request;
    const url = this.url + pathOf(request);
    // With the digest signed, the server refuses a body that was damaged on the way.
    const signing = {
      method,
      url,
      headers: { "x-amz-content-sha256": digest },
      service: "s3",
      region: settings.region,
    };
    const { headers } = await new AwsV4Signer({ ...signing, ...this.keys }).sign();
    const headersTimeout = IDLE_TIMEOUT_MS + Math.ceil((body?.length ?? 0) / SLOWEST_BYTES_PER_MS);
    const answer = await http
      .request(url, {
        method,
        headers: Object.fromEntries(headers),
        body,
        headersTimeout,
        bodyTimeout: IDLE_TIMEOUT_MS,
      })
      .then(async (response) => ({ ...response, body: await response.body.bytes() }))
      .catch((cause: unknown) => {
        throw cause instanceof TunesmithError ? cause : unreachable(this.url, cause);
      });
    // SeaweedFS answers for a folder as it does for an empty file, except that the ETag is empty.
    if (answer.statusCode < 300)
      return answer.body.length === 0 && answer.headers.etag === '""' ? undefined : answer.body;
    const error = errorFromResponse(this.url, settings, answer);
    if (error.code !== "not_found") throw error;
    return undefined;
  }
}

/**
 * Uses a path-style URL for other servers than Amazon's, which seldom have a host name for each bucket, and for a
 * bucket name with a dot, which Amazon's certificate does not cover.
 */
export function bucketUrl({ endpoint, bucket, region }: S3Settings): string {
  if (endpoint) return `${endpoint.replace(/\/+$/, "")}/${bucket}`;
  const amazon = `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  return /^[a-z\d-]+$/.test(bucket) ? `https://${bucket}.${amazon}` : `https://${amazon}/${bucket}`;
}

function pathOf({ object = "", query = {} }: S3Request): string {
  const search = Object.entries(query).map(([name, value]) => `${name}=${encode(value)}`);
  return `/${object.split("/").map(encode).join("/")}${search.length > 0 ? `?${search.join("&")}` : ""}`;
}

/** Percent-encodes text exactly as the signature does, for servers that verify the URL as it was sent. */
function encode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

/**
 * Amazon's tools set AWS_SESSION_TOKEN for temporary keys. The token is valid only with the key in AWS_ACCESS_KEY_ID.
 */
function usualTokenVariable({ access_key_env }: S3Settings, env: EnvVars): string | undefined {
  return access_key_env === "AWS_ACCESS_KEY_ID" && env.AWS_SESSION_TOKEN?.trim() ? "AWS_SESSION_TOKEN" : undefined;
}

function keyIn(env: EnvVars, variable: string): string {
  const key = env[variable]?.trim() ?? "";
  if (/^[ -~]+$/.test(key)) return key;
  const fault = key ? "holds a character that no key has" : "is not set. Set it in the environment or in .env";
  throw new TunesmithError("invalid_config", `artifacts: the bucket needs a key, but ${variable} ${fault}.`);
}

interface S3Response {
  readonly statusCode: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Uint8Array;
}

const WRONG_KEYS = ["InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"];
const WRONG_REGION = ["PermanentRedirect", "TemporaryRedirect", "AuthorizationHeaderMalformed"];
const FULL = ["QuotaExceeded", "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded"];
const TRANSIENT = ["RequestTimeout", "OperationAborted", "XAmzContentSHA256Mismatch", "IncompleteBody"];

function unreachable(url: string, cause: unknown): TunesmithError {
  const message = `The bucket at ${url} is not answering (${messageOf(cause)}). Check artifacts.endpoint, and that the server is up.`;
  return new TunesmithError("storage_unavailable", message, { cause });
}

/** Quotes only the server's error code, because the rest of a response can hold the access key and session token. */
function errorFromResponse(
  url: string,
  settings: S3Settings,
  { statusCode, headers, body }: S3Response,
): TunesmithError {
  const code = /<Code>(\w{1,64})<\/Code>/.exec(new TextDecoder().decode(body))?.[1] ?? "";
  const said = `The bucket at ${url} answered ${`${statusCode} ${code}`.trim()}.`;
  const misconfigured = (advice: string): TunesmithError => new TunesmithError("invalid_config", `${said} ${advice}`);
  const variables = [settings.access_key_env, settings.secret_key_env, settings.session_token_env];
  const keys = `the keys in ${variables.filter(Boolean).join(" and ")}`;

  if (code === "NoSuchKey") return new TunesmithError("not_found", said);
  if (code === "NoSuchBucket") return misconfigured("Create the bucket, or correct artifacts.bucket.");
  if (code === "RequestTimeTooSkewed") return misconfigured("Set this machine's clock.");
  if (WRONG_KEYS.includes(code)) return misconfigured(`Check ${keys}.`);
  if (WRONG_REGION.includes(code)) {
    return misconfigured(`Set artifacts.region to ${headers["x-amz-bucket-region"] ?? "the bucket's region"}.`);
  }
  if (statusCode === 507 || FULL.includes(code)) return new TunesmithError("disk_full", `${said} Make room in it.`);
  if (statusCode === 401 || statusCode === 403) {
    return misconfigured(`Check that ${keys} may list it, and get, put and delete its objects.`);
  }
  if (statusCode >= 500 || statusCode === 408 || statusCode === 429 || TRANSIENT.includes(code)) {
    return new TunesmithError("storage_unavailable", `${said} Try again later.`);
  }
  return misconfigured("Check that artifacts.endpoint is the address of an S3-compatible API.");
}
