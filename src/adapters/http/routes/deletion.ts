import { z } from "zod";
import type { Deletions } from "../../../app/operations/deletion/deletions.ts";
import type { Api } from "../api.ts";
import { problemSchema } from "../problems.ts";

const response = { 204: z.undefined().describe("Deleted"), 409: problemSchema };

export function deletionRoutes(api: Api, deletions: Deletions): void {
  api.delete(
    "/v1/runs/:id",
    {
      schema: {
        tags: ["runs"],
        summary: "Delete a finished run that nothing uses, with its files",
        params: z.object({ id: z.string() }),
        response,
      },
    },
    async ({ params }, reply) => {
      await deletions.run(params.id);
      return reply.status(204).send();
    },
  );

  api.delete(
    "/v1/datasets/:ref",
    {
      schema: {
        tags: ["datasets"],
        summary: "Delete a version that nothing uses, or all of a name's",
        params: z.object({ ref: z.string().describe("`name@version`, or a `name` that has one version") }),
        querystring: z.strictObject({ all: z.enum(["true", "false"]).optional().describe("Every version of `name`") }),
        response,
      },
    },
    async ({ params, query }, reply) => {
      await deletions.dataset(params.ref, { all: query.all === "true" });
      return reply.status(204).send();
    },
  );

  api.post(
    "/v1/cache/clear",
    {
      schema: {
        tags: ["models"],
        summary: "Forget every cached reply, so that evals and pipelines ask their models again",
        response: { 200: z.object({ deleted: z.int() }), 409: problemSchema },
      },
    },
    async () => ({ deleted: await deletions.replyCache() }),
  );
}
