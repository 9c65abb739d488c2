import { onTestFinished } from "vitest";
import { LibsqlVectorStore } from "../../../src/adapters/vectors/libsql-vector-store.ts";
import { vectorStoreContract } from "../../../src/testing/contracts/vector-store.ts";

vectorStoreContract(() => {
  const store = new LibsqlVectorStore(":memory:");
  onTestFinished(() => store.close());
  return store;
});
