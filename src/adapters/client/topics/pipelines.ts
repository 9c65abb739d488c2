import type { PipelineListing } from "../../../domain/data/pipelines/project-pipeline.ts";
import type { PipelineStatus } from "../../../domain/data/pipelines/staleness.ts";
import type { Page } from "../../../domain/page.ts";
import type { Transport } from "../transport.ts";

export function pipelineCalls(transport: Transport) {
  return {
    pipelines(): AsyncIterable<PipelineListing> {
      return transport.list("/v1/pipelines");
    },

    async pipelineStatus(): Promise<PipelineStatus[]> {
      return (await transport.json<Page<PipelineStatus>>("/v1/pipelines/status")).data;
    },
  };
}
