import { describe } from "vitest";
import { MemoryRateLedger } from "../../src/adapters/memory-rate-ledger.ts";
import { openLibsql } from "../../src/adapters/sql/libsql/libsql.ts";
import { budgetContract, rateLedgerContract } from "../../src/testing/contracts/shared-limits.ts";
import { limitStores } from "../support/limit-stores.ts";
import { ManualClock } from "../support/manual-clock.ts";

const onLibsql = async () => limitStores(await openLibsql(":memory:"));

describe("rates in memory", () =>
  rateLedgerContract(async () => {
    const clock = new ManualClock();
    return { ledger: new MemoryRateLedger(clock), pass: (ms) => clock.advance(ms) };
  }));
describe("rates on libsql", () => rateLedgerContract(onLibsql));
describe("budgets on libsql", () => budgetContract(onLibsql));
