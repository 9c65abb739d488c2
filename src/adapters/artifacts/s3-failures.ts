import type { IncomingHttpHeaders } from "node:http";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import type { S3Settings } from "../../domain/operations/storage/artifact-settings.ts";

interface Answer {
  readonly statusCode: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Uint8Array;
}

const WRONG_KEYS = ["InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"];
const WRONG_REGION = ["PermanentRedirect", "TemporaryRedirect", "AuthorizationHeaderMalformed"];
const FULL = ["QuotaExceeded", "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded"];
const PASSING = ["RequestTimeout", "OperationAborted", "XAmzContentSHA256Mismatch", "IncompleteBody"];

export function unreachable(url: string, cause: unknown): TunesmithError {
  const message = `The bucket at ${url} is not answering (${messageOf(cause)}). Check artifacts.endpoint, and that the server is up.`;
  return new TunesmithError("storage_unavailable", message, { cause });
}

/** Quotes only the server's code. The rest of its answer can hold the access key and the session token. */
export function refusal(url: string, settings: S3Settings, { statusCode, headers, body }: Answer): TunesmithError {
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
