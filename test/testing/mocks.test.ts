import { describe } from "vitest";
import { loadContracts, mockBackend, mockProvider, mockVectorStore } from "../../src/testing/index.ts";

const { backendContract, providerContract, vectorStoreContract } = await loadContracts();

backendContract("The mock back end", mockBackend, { exportsAdapters: false });
describe("the mock provider", () => providerContract(() => mockProvider((messages) => `${messages.length} messages`)));
describe("the mock vector store", () => vectorStoreContract(mockVectorStore));
