import { describe } from "vitest";
import { openLibsql } from "../../../src/adapters/sql/libsql/libsql.ts";
import { SqlRunStore } from "../../../src/adapters/sql/runs/sql-run-store.ts";
import { SqlChatStore } from "../../../src/adapters/sql/stores/sql-chat-store.ts";
import { SqlDatasetStore } from "../../../src/adapters/sql/stores/sql-dataset-store.ts";
import { SqlKeyStore } from "../../../src/adapters/sql/stores/sql-key-store.ts";
import { SqlLeaderboardStore } from "../../../src/adapters/sql/stores/sql-leaderboard-store.ts";
import { SqlTinkerStore } from "../../../src/adapters/sql/stores/sql-tinker-store.ts";
import { datasetStoreContract } from "../../../src/testing/contracts/dataset-store.ts";
import { keyStoreContract } from "../../../src/testing/contracts/key-store.ts";
import { leaderboardStoreContract } from "../../../src/testing/contracts/leaderboard-store.ts";
import { runStoreContract } from "../../../src/testing/contracts/run-store.ts";
import { tinkerStoreContract } from "../../../src/testing/contracts/tinker-store.ts";
import { chatStoreContract } from "../../contract/chat-store.ts";

describe("runs on libsql", () => runStoreContract(async () => new SqlRunStore(await openLibsql(":memory:"))));
describe("datasets on libsql", () =>
  datasetStoreContract(async () => new SqlDatasetStore(await openLibsql(":memory:"))));
describe("Tinker records on libsql", () =>
  tinkerStoreContract(async () => new SqlTinkerStore(await openLibsql(":memory:"))));
describe("leaderboards on libsql", () =>
  leaderboardStoreContract(async () => new SqlLeaderboardStore(await openLibsql(":memory:"))));
describe("keys on libsql", () => keyStoreContract(async () => new SqlKeyStore(await openLibsql(":memory:"))));
describe("stored chats on libsql", () => chatStoreContract(async () => new SqlChatStore(await openLibsql(":memory:"))));
