import type {
  PinnedPrompt,
  PromptDiff,
  PromptListing,
  PromptRelease,
  PromptReleaseRequest,
} from "../../../domain/models/prompts.ts";
import type { Page } from "../../../domain/page.ts";
import type { Transport } from "../transport.ts";

export function promptCalls(transport: Transport) {
  return {
    async prompts(): Promise<readonly PromptListing[]> {
      return (await transport.json<Page<PromptListing>>("/v1/prompts")).data;
    },

    prompt(ref: string): Promise<PinnedPrompt> {
      return transport.json(promptPath(ref));
    },

    async buildPrompts(name?: string): Promise<readonly PinnedPrompt[]> {
      return (await transport.json<Page<PinnedPrompt>>("/v1/prompts/build", { query: { name } })).data;
    },

    diffPrompts(from: string, to: string): Promise<PromptDiff> {
      return transport.json("/v1/prompts/diff", { query: { from, to } });
    },

    releasePrompt(name: string, request: PromptReleaseRequest): Promise<PromptRelease> {
      return transport.post(`${promptPath(name)}/releases`, request);
    },

    promotePrompt(name: string, version: string): Promise<PromptRelease> {
      return transport.post(`${promptPath(name)}/promote`, { version });
    },

    rollBackPrompt(name: string): Promise<PromptRelease> {
      return transport.json(`${promptPath(name)}/rollback`, { method: "POST" });
    },
  };
}

function promptPath(name: string): string {
  return `/v1/prompts/${encodeURIComponent(name)}`;
}
