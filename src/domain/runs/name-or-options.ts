import { z } from "zod";

/**
 * A schema that accepts a type's name, or `{type, ...options}`. The bare name is refused if the type has a required
 * option.
 */
export function nameOrOptions<Options extends z.ZodType, Type extends string>(options: Options, types: Type[]) {
  const name = z.enum(types).superRefine((type, context) => {
    const needed = options.safeParse({ type }).error?.issues.map(({ path }) => `${path.join(".")}: ...`);
    if (needed) context.addIssue(`${type} needs options. Write { type: ${type}, ${needed.join(", ")} }.`);
  });
  return z.union([options, name]);
}

/** The type of a solver, scorer or analysis operation, whichever way a spec writes it. */
export function typeOf<Type extends string>(spec: Type | { readonly type: Type }): Type {
  return typeof spec === "string" ? spec : spec.type;
}
