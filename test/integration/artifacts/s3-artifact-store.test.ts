import { inspect } from "node:util";
import { expect, test } from "vitest";
import { S3ArtifactStore } from "../../../src/adapters/artifacts/s3-artifact-store.ts";
import { artifactSettingsSchema } from "../../../src/app/config/service-settings.ts";
import { artifactStoreContract, listed } from "../../../src/testing/contracts/artifact-store.ts";
import { freshBucket } from "../support/servers.ts";

function open({ accessKey, secretKey, ...place }) {
  const settings = artifactSettingsSchema.parse({ type: "s3", wait_seconds: 0, ...place });
  return S3ArtifactStore.open(settings, { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey });
}

artifactStoreContract(async () => {
  const bucket = await freshBucket();
  return () => open(bucket);
});

test("keeps to its prefix, and takes a file of many megabytes", async () => {
  const bucket = await freshBucket();
  const [whole, team, neighbour] = await Promise.all(
    ["", "/a b/team/", "a b/team2"].map((prefix) => open({ ...bucket, prefix })),
  );
  const large = Buffer.alloc(20_000_000, "weights");
  await team.write("runs/file", large);
  await neighbour.write("runs/file", "x");
  expect(large.equals(await team.read("runs/file"))).toBe(true);
  expect(await listed(team, "")).toEqual({ "runs/file": large.length });
  await team.removeFolder("runs");
  expect(await listed(whole, "")).toEqual({ "a b/team2/runs/file": 1 });
});

test.each([
  [{ bucket: "not-there" }, /NoSuchBucket.*Create the bucket/],
  [{ accessKey: "someone-else" }, /403.*AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY/],
  [{ secretKey: "not-the-secret" }, /403.*AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY/],
])("says what is wrong with %j, and repeats no key", async (mistake, advice) => {
  const bucket = { ...(await freshBucket()), ...mistake };
  const error = await open(bucket).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "invalid_config", message: expect.stringMatching(advice) });
  expect(inspect(error, { depth: null })).not.toMatch(new RegExp(`${bucket.secretKey}|someone-else`));
});
