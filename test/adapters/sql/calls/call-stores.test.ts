import { describe } from "vitest";
import { SqlUsageStore } from "../../../../src/adapters/sql/calls/sql-usage-store.ts";
import { openLibsql } from "../../../../src/adapters/sql/libsql/libsql.ts";
import { usageStoreContract } from "../../../../src/testing/contracts/usage-store.ts";
import { replyCacheContract } from "../../../contract/reply-cache.ts";

describe("cached replies on libsql", () => replyCacheContract(() => openLibsql(":memory:")));
describe("usage on libsql", () => usageStoreContract(async () => new SqlUsageStore(await openLibsql(":memory:"))));
