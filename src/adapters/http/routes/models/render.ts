import type { Models } from "../../../../app/models/models.ts";
import { renderChat, renderingSchema, renderRequestSchema } from "../../../../domain/models/renderers/preview.ts";
import type { Api } from "../../api.ts";

export function renderRoutes(api: Api, models: Models): void {
  api.post(
    "/v1/render",
    {
      schema: {
        tags: ["models"],
        summary: "Turn a chat into a model's tokens",
        body: renderRequestSchema,
        response: { 200: renderingSchema },
      },
    },
    async ({ body }) => (await models.format(body.model, { renderer: body.renderer })).run(renderChat, body),
  );
}
