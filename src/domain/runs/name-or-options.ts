import { z } from "zod";

/** One of `types` alone, or `{type, ...options}`. A name alone will not do for a type with a required option. */
export function nameOrOptions<Options extends z.ZodType, Type extends string>(options: Options, types: Type[]) {
  const name = z.enum(types).superRefine((type, context) => {
    const needed = options.safeParse({ type }).error?.issues.map(({ path }) => `${path.join(".")}: ...`);
    if (needed) context.addIssue(`${type} needs options. Write { type: ${type}, ${needed.join(", ")} }.`);
  });
  return z.union([options, name]);
}
