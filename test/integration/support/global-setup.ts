import { postgresServer } from "./postgres-server.ts";
import { s3Server } from "./s3-server.ts";

/** Starts the servers that the tests of one run share. */
export default async function setup({ provide }) {
  const started = await Promise.allSettled([postgresServer(), s3Server()]);
  const stop = async () => void (await Promise.all(started.map((each) => each.value?.stop())));
  const failed = started.find((each) => each.status === "rejected");
  if (failed) {
    await stop();
    throw failed.reason;
  }
  const [{ url }, { stop: _, ...s3 }] = started.map((each) => each.value);
  provide("postgres", url);
  provide("s3", s3);
  return stop;
}
