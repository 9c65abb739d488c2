import { describe } from "vitest";
import { SqlUsageStore } from "../../src/adapters/sql/calls/sql-usage-store.ts";
import { SqlRunStore } from "../../src/adapters/sql/runs/sql-run-store.ts";
import { SqlChatStore } from "../../src/adapters/sql/stores/sql-chat-store.ts";
import { SqlDatasetStore } from "../../src/adapters/sql/stores/sql-dataset-store.ts";
import { SqlKeyStore } from "../../src/adapters/sql/stores/sql-key-store.ts";
import { SqlLeaderboardStore } from "../../src/adapters/sql/stores/sql-leaderboard-store.ts";
import { SqlTinkerStore } from "../../src/adapters/sql/stores/sql-tinker-store.ts";
import { replyCacheContract, usageStoreContract } from "../contract/call-stores.ts";
import { chatStoreContract } from "../contract/chat-store.ts";
import { datasetStoreContract } from "../contract/dataset-store.ts";
import { deletionStoreContract } from "../contract/deletion-store.ts";
import { keyStoreContract } from "../contract/key-store.ts";
import { leaderboardStoreContract } from "../contract/leaderboard-store.ts";
import { runStoreContract } from "../contract/run-store.ts";
import { tinkerStoreContract } from "../contract/tinker-store.ts";
import { connected } from "./support/servers.ts";

describe("on PostgreSQL", () => {
  describe("runs", () => runStoreContract(async () => new SqlRunStore(await connected())));
  describe("datasets", () => datasetStoreContract(async () => new SqlDatasetStore(await connected())));
  describe("Tinker records", () => tinkerStoreContract(async () => new SqlTinkerStore(await connected())));
  describe("leaderboards", () => leaderboardStoreContract(async () => new SqlLeaderboardStore(await connected())));
  describe("cached replies", () => replyCacheContract(connected));
  describe("usage", () => usageStoreContract(async () => new SqlUsageStore(await connected())));
  describe("keys", () => keyStoreContract(async () => new SqlKeyStore(await connected())));
  describe("stored chats", () => chatStoreContract(async () => new SqlChatStore(await connected())));
  describe("deleting", () => deletionStoreContract(connected));
});
