import { z } from "zod";
import { TunesmithError } from "../../../domain/errors.ts";
import { MAX_PAGE_SIZE } from "../../../domain/page.ts";

interface OpenAiList<Item> {
  readonly object: "list";
  readonly data: Item[];
  readonly first_id: string | null;
  readonly last_id: string | null;
  readonly has_more: boolean;
}

/** The query of a list in OpenAI's protocol, where `order` differs between routes in its default. */
export function listQuerySchema(order: "asc" | "desc") {
  return z.object({
    after: z.string().optional().describe("The id of the last item of the previous page"),
    limit: z.coerce.number().int().min(1).max(MAX_PAGE_SIZE).default(20),
    order: z.enum(["asc", "desc"]).default(order),
  });
}

export function listSchema<Item>(item: z.ZodType<Item>): z.ZodType<OpenAiList<Item>> {
  const id = z.string().nullable();
  return z.object({ object: z.literal("list"), data: z.array(item), first_id: id, last_id: id, has_more: z.boolean() });
}

export function toList<Item extends { id: string }>(data: Item[], has_more: boolean): OpenAiList<Item> {
  return { object: "list", data, first_id: data[0]?.id ?? null, last_id: data.at(-1)?.id ?? null, has_more };
}

/** One page of a list that is all in memory. */
export function pageOfItems<Item extends { id: string }>(
  items: readonly Item[],
  { after, limit, order }: z.infer<ReturnType<typeof listQuerySchema>>,
): OpenAiList<Item> {
  const ordered = order === "asc" ? items : items.toReversed();
  const start = ordered.findIndex(({ id }) => id === after) + 1;
  if (after !== undefined && start === 0) {
    const message = "no item has this id. Pass the last_id of the page before.";
    throw new TunesmithError("invalid_request", `after: ${message}`, { faults: [{ where: "after", message }] });
  }
  return toList(ordered.slice(start, start + limit), start + limit < ordered.length);
}
