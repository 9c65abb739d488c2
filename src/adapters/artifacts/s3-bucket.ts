import { subtle } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { AwsV4Signer } from "aws4fetch";
import { Agent, type Dispatcher, EnvHttpProxyAgent, request } from "undici";
import { hasCode, messageOf, TunesmithError } from "../../domain/errors.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { mayUseProxies, type Proxies } from "../../domain/operations/access/proxies.ts";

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

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
const SILENCE_MS = 30_000;
/** The wait for an answer includes the upload, which may be as slow as 100 kB a second. */
const SLOWEST_BYTES_PER_MS = 100;

export interface S3Request {
  readonly method: "GET" | "PUT" | "DELETE";
  /** Absent for a request to the bucket itself. */
  readonly object?: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly body?: Uint8Array;
}

/** Signed requests to one bucket. Keys come from variables, and from nowhere else. */
export class S3Bucket {
  private readonly settings: S3Settings;
  private readonly url: string;
  private readonly keys: { accessKeyId: string; secretAccessKey: string; sessionToken: string | undefined };
  private readonly dispatcher: Dispatcher;

  constructor(settings: S3Settings, env: EnvVars, proxies?: Proxies) {
    const tokenVariable = settings.session_token_env ?? usualTokenVariable(settings, env);
    this.settings = { ...settings, session_token_env: tokenVariable };
    this.url = bucketUrl(settings);
    this.keys = {
      accessKeyId: keyIn(env, settings.access_key_env),
      secretAccessKey: keyIn(env, settings.secret_key_env),
      sessionToken: tokenVariable && keyIn(env, tokenVariable),
    };
    this.dispatcher = mayUseProxies(this.url, proxies) ? new EnvHttpProxyAgent(proxies) : new Agent();
  }

  /** The answer's body, or undefined if there is no such object. Every request here is safe to repeat. */
  async send(asked: S3Request): Promise<Uint8Array | undefined> {
    const digest = Buffer.from(await subtle.digest("SHA-256", asked.body ?? new Uint8Array())).toString("hex");
    const deadline = performance.now() + this.settings.wait_seconds * 1000;
    for (let retries = 0; ; retries++) {
      try {
        return await this.attempt(asked, digest);
      } catch (error) {
        // One retry is always due: a single stalled connection can use up the whole wait.
        if (!hasCode(error, "storage_unavailable") || (retries > 0 && performance.now() >= deadline)) throw error;
      }
      await sleep((Math.min(FIRST_PAUSE_MS * 2 ** retries, LONGEST_PAUSE_MS) * (1 + Math.random())) / 2);
    }
  }

  private async attempt(asked: S3Request, digest: string): Promise<Uint8Array | undefined> {
    const { settings, dispatcher } = this;
    const { method, body } = asked;
    const url = this.url + pathOf(asked);
    // With the digest signed, the server refuses a body that was damaged on the way.
    const signing = {
      method,
      url,
      headers: { "x-amz-content-sha256": digest },
      service: "s3",
      region: settings.region,
    };
    const { headers } = await new AwsV4Signer({ ...signing, ...this.keys }).sign();
    const headersTimeout = SILENCE_MS + Math.ceil((body?.length ?? 0) / SLOWEST_BYTES_PER_MS);
    const answer = await request(url, { dispatcher, method, headers, body, headersTimeout, bodyTimeout: SILENCE_MS })
      .then(async (response) => ({ ...response, body: await response.body.bytes() }))
      .catch((cause: unknown) => {
        throw unreachable(this.url, cause);
      });
    // SeaweedFS answers for a folder as for an empty file, but with an empty tag.
    if (answer.statusCode < 300)
      return answer.body.length === 0 && answer.headers.etag === '""' ? undefined : answer.body;
    const error = refusal(this.url, settings, answer);
    if (error.code !== "not_found") throw error;
    return undefined;
  }
}

/** Other servers seldom have a host name for each bucket, and Amazon's certificate covers none with a dot in it. */
export function bucketUrl({ endpoint, bucket, region }: S3Settings): string {
  if (endpoint) return `${endpoint.replace(/\/+$/, "")}/${bucket}`;
  const amazon = `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  return /^[a-z\d-]+$/.test(bucket) ? `https://${bucket}.${amazon}` : `https://${amazon}/${bucket}`;
}

function pathOf({ object = "", query = {} }: S3Request): string {
  const search = Object.entries(query).map(([name, value]) => `${name}=${encode(value)}`);
  return `/${object.split("/").map(encode).join("/")}${search.length > 0 ? `?${search.join("&")}` : ""}`;
}

/** As the signature spells it, for servers that check the text as it was sent. */
function encode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** Amazon's tools set this beside temporary keys. It belongs to those keys, so it never goes with any others. */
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
const PASSING = ["RequestTimeout", "OperationAborted", "XAmzContentSHA256Mismatch", "IncompleteBody"];

function unreachable(url: string, cause: unknown): TunesmithError {
  const message = `The bucket at ${url} is not answering (${messageOf(cause)}). Check artifacts.endpoint, and that the server is up.`;
  return new TunesmithError("storage_unavailable", message, { cause });
}

/** Quotes only the server's code. The rest of its answer can hold the access key and the session token. */
function refusal(url: string, settings: S3Settings, { statusCode, headers, body }: S3Response): TunesmithError {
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
  if (statusCode >= 500 || statusCode === 408 || statusCode === 429 || PASSING.includes(code)) {
    return new TunesmithError("storage_unavailable", `${said} Try again later.`);
  }
  return misconfigured("Check that artifacts.endpoint is the address of an S3-compatible API.");
}
