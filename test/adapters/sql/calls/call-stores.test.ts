import { describe } from "vitest";
import { SqlUsageStore } from "../../../../src/adapters/sql/calls/sql-usage-store.ts";
import { openLibsql } from "../../../../src/adapters/sql/libsql/libsql.ts";
import { replyCacheContract, usageStoreContract } from "../../../contract/call-stores.ts";

describe("cached replies on libsql", () => replyCacheContract(() => openLibsql(":memory:")));
describe("usage on libsql", () => usageStoreContract(async () => new SqlUsageStore(await openLibsql(":memory:"))));
