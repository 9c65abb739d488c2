import { describe } from "vitest";
import { openLibsql } from "../../../../src/adapters/sql/libsql/libsql.ts";
import { partStoreContract } from "../../../contract/part-store.ts";
import { partStores } from "../../../support/part-stores.ts";

describe("parts of runs on libsql", () => partStoreContract(async () => partStores(await openLibsql(":memory:"))));
