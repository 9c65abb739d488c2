import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Service, startService } from "tunesmith";
import { loadContracts, mockBackend, mockProvider, mockVectorStore } from "tunesmith/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import keywords from "./providers/keywords.ts";

const TICKETS = [
  { text: "Charged twice", team: "billing" },
  { text: "Where is my parcel?", team: "shipping" },
  { text: "I forgot my password", team: "accounts" },
  { text: "The box came empty", team: "shipping" },
];
const rows = { dataset: "tickets", columns: { input: "text", target: "team" } };

let dataDir: string;
let service: Service;

beforeAll(async () => {
  dataDir = await mkdtemp(join(tmpdir(), "tickets-"));
  service = await startService({
    dataDir,
    configFile: join(import.meta.dirname, "tunesmith.yaml"),
    providers: { local: mockBackend(), fake: mockProvider(() => "billing") },
    ports: { vectorStore: mockVectorStore() },
  });
  await service.client.addDataset({ name: "tickets", content: TICKETS });
}, 60_000);

afterAll(async () => {
  await service.close();
  await rm(dataDir, { recursive: true });
});

async function scoresOf(model: string) {
  const { id } = await service.client.startRun({ kind: "eval", model, ...rows, scorers: ["exact", "is_team"] });
  const { scores } = (await service.client.wait(id)).result;
  return { exact: scores.exact.mean, isTeam: scores.is_team.mean };
}

test("a mocked provider is evaluated", async () => {
  expect(await scoresOf("fake:any")).toEqual({ exact: 0.25, isTeam: 1 });
}, 60_000);

test("so is the provider that the config names", async () => {
  expect(await scoresOf("keywords:v1")).toEqual({ exact: 0.75, isTeam: 0.75 });
}, 60_000);

test("the mocked back end learns its training rows", async () => {
  const { id } = await service.client.startRun({ kind: "sft", base_model: "builtin/tiny", ...rows, epochs: 10 });
  const { model } = (await service.client.wait(id)).result;
  expect(await scoresOf("builtin/tiny")).toEqual({ exact: 0, isTeam: 0 });
  expect(await scoresOf(model)).toEqual({ exact: 1, isTeam: 1 });
}, 60_000);

test("documents go to the mocked vector store", async () => {
  await service.client.createCollection({ name: "tickets", embedder: "builtin/hash" });
  await service.client.addDocuments("tickets", { dataset: "tickets" });
  const [nearest] = await service.client.queryCollection("tickets", { text: "lost parcel", k: 1 });
  expect(nearest.metadata).toEqual({ team: "shipping" });
}, 60_000);

const { providerContract } = await loadContracts();
describe("the keywords provider", () => providerContract(() => keywords({ options: { parcel: "shipping" } })));
