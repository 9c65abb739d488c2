import { z } from "zod";
import type { CallPipeline } from "../../../../app/models/calls/call-pipeline.ts";
import { usageSchema } from "../../../../domain/models/calls/usage.ts";
import { type Api, pageQuerySchema, pageSchema } from "../../api.ts";

const filterShape = { run_id: z.string().min(1).optional(), model: z.string().min(1).optional() };

export function usageRoutes(api: Api, calls: CallPipeline): void {
  api.get(
    "/v1/usage",
    {
      schema: {
        tags: ["models"],
        summary: "List calls, tokens and cost by run and model, newest first",
        querystring: pageQuerySchema.extend(filterShape),
        response: { 200: pageSchema(usageSchema) },
      },
    },
    ({ query: { run_id, model, ...page } }) => calls.usage({ run_id, model }, page),
  );
}
