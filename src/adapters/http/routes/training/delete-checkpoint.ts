import { z } from "zod";
import type { CheckpointRemoval } from "../../../../app/training/checkpoint-removal.ts";
import type { Api } from "../../api.ts";
import { problemSchema } from "../../problems.ts";

export function deleteCheckpointRoute(api: Api, removal: CheckpointRemoval): void {
  api.delete(
    "/v1/runs/:id/checkpoints/:name",
    {
      schema: {
        tags: ["runs"],
        summary: "Delete one checkpoint that nothing uses, with its files",
        params: z.object({ id: z.string(), name: z.string().describe("Such as `000020`, `best` or `final`") }),
        response: { 204: z.undefined().describe("Deleted"), 409: problemSchema },
      },
    },
    async ({ params }, reply) => {
      await removal.delete(params.id, params.name);
      return reply.status(204).send();
    },
  );
}
