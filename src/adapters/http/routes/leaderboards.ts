import { Readable } from "node:stream";
import type { Container } from "inversify";
import { z } from "zod";
import { Leaderboards } from "../../../app/evaluation/comparison/leaderboards.ts";
import { EVAL_FORMATS } from "../../../app/evaluation/results/export-formats.ts";
import {
  leaderboardFormatSchema,
  leaderboardSchema,
  leaderboardSummarySchema,
} from "../../../domain/evaluation/leaderboards/leaderboard.ts";
import { leaderboardSpecSchema } from "../../../domain/evaluation/leaderboards/leaderboard-spec.ts";
import { type ApiServer, deletedSchema, idParams, listOf, skipValidation, taggedRoute } from "../api.ts";
import { problemSchema } from "../problems.ts";

const route = taggedRoute("leaderboards");

export function leaderboardRoutes(api: ApiServer, container: Container): void {
  const boards = container.get(Leaderboards);

  api.post(
    "/v1/leaderboards",
    {
      ...route("Check every model against every eval, then start a run for each pair", {
        body: leaderboardSpecSchema,
        response: { 202: leaderboardSchema, 422: problemSchema },
      }),
      // The use case validates the body, so that errors get the same code as those in a run's spec.
      validatorCompiler: skipValidation,
    },
    async ({ body }, reply) => {
      const board = await boards.submit(body);
      for (const { run } of board.cells) reply.log.info({ run }, "run submitted");
      return reply.status(202).header("location", `/v1/leaderboards/${board.id}`).send(board);
    },
  );

  api.get("/v1/leaderboards", route("List leaderboards, newest first", listOf(leaderboardSummarySchema)), ({ query }) =>
    boards.list(query),
  );

  const oneBoard = { params: idParams, response: { 200: leaderboardSchema } };
  api.get(
    "/v1/leaderboards/:id",
    route("Give each run's result and its test against the baseline", oneBoard),
    ({ params }) => boards.get(params.id),
  );
  api.post("/v1/leaderboards/:id/cancel", route("Stop the unfinished runs", oneBoard), ({ params }) =>
    boards.cancel(params.id),
  );
  api.post("/v1/leaderboards/:id/resume", route("Carry on with what is missing or failed", oneBoard), ({ params }) =>
    boards.resume(params.id),
  );

  api.delete(
    "/v1/leaderboards/:id",
    route("Delete a leaderboard, and leave its runs", { params: idParams, response: { 204: deletedSchema } }),
    async ({ params }, reply) => {
      await boards.delete(params.id);
      return reply.status(204).send();
    },
  );

  api.get(
    "/v1/leaderboards/:id/export",
    route("Get a leaderboard as a report", {
      params: idParams,
      querystring: z.strictObject({ format: leaderboardFormatSchema.default("html") }),
    }),
    async ({ params, query: { format } }, reply) => {
      const content = await boards.export(params.id, format);
      return reply.type(EVAL_FORMATS[format].contentType).send(Readable.from(content, { objectMode: false }));
    },
  );
}
