import { Readable } from "node:stream";
import { z } from "zod";
import type { ExportLeaderboard } from "../../../../app/evaluation/leaderboards/export-leaderboard.ts";
import type { Leaderboards } from "../../../../app/evaluation/leaderboards/leaderboards.ts";
import { EVAL_FORMATS } from "../../../../app/evaluation/results/export-formats.ts";
import {
  leaderboardFormatSchema,
  leaderboardSchema,
  leaderboardSummarySchema,
} from "../../../../domain/evaluation/leaderboards/leaderboard.ts";
import { leaderboardSpecSchema } from "../../../../domain/evaluation/leaderboards/leaderboard-spec.ts";
import { type Api, pageQuerySchema, pageSchema } from "../../api.ts";
import { problemSchema } from "../../problems.ts";

const tags = ["leaderboards"];
const params = z.object({ id: z.string() });

export function leaderboardRoutes(api: Api, boards: Leaderboards, exports: ExportLeaderboard): void {
  api.post(
    "/v1/leaderboards",
    {
      schema: {
        tags,
        summary: "Check every model against every eval, then start a run for each pair",
        body: leaderboardSpecSchema,
        response: { 202: leaderboardSchema, 422: problemSchema },
      },
      // The use case checks it, so that its faults have the code that a run's would.
      validatorCompiler: () => () => true,
    },
    async ({ body }, reply) => {
      const board = await boards.submit(body);
      for (const { run } of board.cells) reply.log.info({ run }, "run submitted");
      return reply.status(202).header("location", `/v1/leaderboards/${board.id}`).send(board);
    },
  );

  api.get(
    "/v1/leaderboards",
    {
      schema: {
        tags,
        summary: "List leaderboards, newest first",
        querystring: pageQuerySchema,
        response: { 200: pageSchema(leaderboardSummarySchema) },
      },
    },
    ({ query }) => boards.list(query),
  );

  const ofBoard = (summary: string) => ({ schema: { tags, summary, params, response: { 200: leaderboardSchema } } });
  api.get("/v1/leaderboards/:id", ofBoard("Give each run's result and its test against the baseline"), ({ params }) =>
    boards.get(params.id),
  );
  api.post("/v1/leaderboards/:id/cancel", ofBoard("Stop the unfinished runs"), ({ params }) =>
    boards.cancel(params.id),
  );
  api.post("/v1/leaderboards/:id/resume", ofBoard("Carry on with what is missing or failed"), ({ params }) =>
    boards.resume(params.id),
  );

  api.delete(
    "/v1/leaderboards/:id",
    {
      schema: {
        tags,
        summary: "Delete a leaderboard, and leave its runs",
        params,
        response: { 204: z.undefined().describe("Deleted") },
      },
    },
    async ({ params }, reply) => {
      await boards.delete(params.id);
      return reply.status(204).send();
    },
  );

  api.get(
    "/v1/leaderboards/:id/export",
    {
      schema: {
        tags,
        summary: "Get a leaderboard as a report",
        params,
        querystring: z.strictObject({ format: leaderboardFormatSchema.default("html") }),
      },
    },
    async ({ params, query: { format } }, reply) => {
      const content = await exports.run(params.id, format);
      return reply.type(EVAL_FORMATS[format].contentType).send(Readable.from(content, { objectMode: false }));
    },
  );
}
