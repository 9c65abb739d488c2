import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "../../reference/support/free-port.ts";
import { findProgram, untilReady, usesDocker } from "./programs.ts";

/** Each bucket takes volumes of its own, so there must be many, and small ones. */
const SERVER = [
  "server",
  "-s3",
  "-s3.port.iceberg=0",
  "-master.telemetry=false",
  "-master.volumeSizeLimitMB=256",
  "-volume.max=1000",
  "-volume.minFreeSpace=0",
];

export interface S3Server {
  readonly endpoint: string;
  readonly accessKey: string;
  readonly secretKey: string;
  /** SeaweedFS's own file API, which makes a bucket without a signed request. */
  readonly filer: string;
}

/** A private SeaweedFS on loopback, which checks signatures. The caller must `stop` it. */
export async function s3Server() {
  const keys = { accessKey: "tunesmith", secretKey: randomUUID() };
  const identity = { name: "tests", credentials: [keys], actions: ["Admin", "Read", "Write", "List", "Tagging"] };
  const server = await (usesDocker() ? inContainer : fromProgram)(JSON.stringify({ identities: [identity] }));
  try {
    await untilReady("SeaweedFS", async () => {
      await post(`${server.filer}/ready`, "x".repeat(4096));
      await fetch(server.endpoint);
    });
  } catch (error) {
    await server.stop();
    throw error;
  }
  return { ...server, ...keys };
}

export async function makeBucket({ endpoint, accessKey, secretKey, filer }: S3Server) {
  const bucket = `test-${randomUUID()}`;
  await post(`${filer}/buckets/${bucket}/`);
  return { endpoint, bucket, accessKey, secretKey };
}

async function post(url: string, body?: string) {
  const response = await fetch(url, { method: body ? "PUT" : "POST", body, signal: AbortSignal.timeout(20_000) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
}

async function inContainer(identities: string) {
  const { GenericContainer } = await import("testcontainers");
  const container = await new GenericContainer("chrislusf/seaweedfs:4.18")
    .withCopyContentToContainer([{ content: identities, target: "/etc/s3.json" }])
    .withCommand([...SERVER, "-ip.bind=0.0.0.0", "-s3.config=/etc/s3.json"])
    .withExposedPorts(8333, 8888)
    .start();
  const at = (port: number) => `http://${container.getHost()}:${container.getMappedPort(port)}`;
  return { endpoint: at(8333), filer: at(8888), stop: async () => void (await container.stop()) };
}

async function fromProgram(identities: string) {
  const weed = findProgram("weed", "seaweedfs");
  const folder = mkdtempSync(join(tmpdir(), "tunesmith-s3-"));
  writeFileSync(join(folder, "s3.json"), identities);
  const names = ["master", "volume", "filer", "s3"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const ports = Object.fromEntries(await Promise.all(names.map(async (name) => [name, await freePort()])));
  const flags = { ...ports, ip: "127.0.0.1", dir: folder, "s3.config": "s3.json" };
  const sockets = ["filer", "s3"].map((part) => `-${part}.localSocket=${join(folder, `${part}.sock`)}`);
  const args = [...SERVER, ...sockets, ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)];
  // Without the caller's variables, since it would take any AWS keys among them for its own.
  const child = spawn(weed, args, { cwd: folder, env: {}, stdio: "ignore" });
  const exited = once(child, "exit");
  return {
    endpoint: `http://127.0.0.1:${ports["s3.port"]}`,
    filer: `http://127.0.0.1:${ports["filer.port"]}`,
    async stop() {
      child.kill("SIGKILL");
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
