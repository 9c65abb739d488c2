import { afterAll, beforeAll } from "vitest";
import { backendContract } from "../../../src/testing/contracts/backend.ts";
import { tinkerClient, tinkerServer } from "../../support/tinker-client.ts";

let server;
beforeAll(async () => {
  server = await tinkerServer();
});
afterAll(() => server.close());

backendContract("Our Tinker client and server", async () => tinkerClient(server.url));
