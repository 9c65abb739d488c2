import { describe } from "vitest";
import { openLibsql } from "../../../../src/adapters/sql/libsql/libsql.ts";
import { shardStoreContract } from "../../../../src/testing/contracts/shard-store.ts";
import { shardStores } from "../../../support/shard-stores.ts";

describe("parts of runs on libsql", () => shardStoreContract(async () => shardStores(await openLibsql(":memory:"))));
