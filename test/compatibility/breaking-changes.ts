/** What a client written against one OpenAPI document, or one JSON Schema, would lose under another. */

type Side = "request" | "response";

const METHODS = ["get", "put", "post", "patch", "delete"];
const LOWER_BOUNDS = ["minimum", "exclusiveMinimum", "minLength", "minItems"];
const UPPER_BOUNDS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems"];

export function apiBreaks(before, after): string[] {
  const compare = schemaComparer(before, after);
  // A path's parameters may be renamed, since no client sends their names.
  const operations = ({ paths }) =>
    Object.entries(paths).flatMap(([path, item]) =>
      METHODS.filter((method) => item[method]).map((method) => ({
        ...item[method],
        name: `${method.toUpperCase()} ${path}`,
        route: `${method} ${path.replace(/\{\w+\}/g, "{}")}`,
      })),
    );
  const current = new Map(operations(after).map((operation) => [operation.route, operation]));
  return operations(before).flatMap((old) => {
    const now = current.get(old.route);
    if (!now) return [`${old.name} is gone`];
    return [
      ...compare(requestOf(old), requestOf(now), `${old.name} request`, "request"),
      ...compare(responsesOf(old), responsesOf(now), `${old.name} response`, "response"),
    ];
  });
}

/** For the schema of something that users write. */
export function inputBreaks(before, after, name: string): string[] {
  return schemaComparer(before, after)(before, after, name, "request");
}

/** An object's schema, from `[name, schema, required]`. */
export function objectOf(fields) {
  const required = fields.flatMap(([name, , isRequired]) => (isRequired ? [name] : []));
  return { type: "object", properties: Object.fromEntries(fields), required };
}

function requestOf({ parameters = [], requestBody }) {
  const named = parameters.filter((each) => each.in !== "path");
  return objectOf([
    ...named.map((each) => [`${each.in}.${each.name}`, each.schema, each.required]),
    ...(requestBody ? [["body", requestBody.content["application/json"]?.schema ?? {}, requestBody.required]] : []),
  ]);
}

function responsesOf({ responses = {} }) {
  return objectOf(
    Object.entries(responses).flatMap(([status, { content = { none: {} } }]) =>
      Object.entries(content).map(([type, { schema = {} }]) => [
        type === "application/json" ? status : `${status} ${type}`,
        schema,
      ]),
    ),
  );
}

function schemaComparer(oldRoot, newRoot) {
  const open = new Set();

  /** Each form that a value could take must have a match among those that it can take now. */
  function compare(before, after, where: string, side: Side): string[] {
    if (before.$ref && open.has(before.$ref)) return [];
    open.add(before.$ref);
    const [old, now] = [formsOf(before, oldRoot), formsOf(after, newRoot)];
    const breaks = old.flatMap((form) => {
      const tag = old.length > 1 ? tagOf(form) : undefined;
      const matches = now.filter((other) => covers(other, form) && (!tag || tagOf(other) === tag));
      if (matches.length === 0) return [`${where} can no longer be ${tag ?? nameOf(form)}`];
      const outcomes = matches.map((other) => compareForms(form, other, tag ? `${where}(${tag})` : where, side));
      return outcomes.sort((a, b) => a.length - b.length)[0];
    });
    if (side === "response" && now.some(isNull) && !old.some((form) => covers(form, { type: "null" }))) {
      breaks.push(`${where} can now be null`);
    }
    open.delete(before.$ref);
    return breaks;
  }

  function compareForms(old, now, where: string, side: Side): string[] {
    if (side === "request" && isAnything(now)) return [];
    const fields = Object.entries(old.properties ?? {}).flatMap(([name, schema]) => {
      const current = now.properties?.[name];
      return current ? compare(schema, current, `${where}.${name}`, side) : [`${where}.${name} is gone`];
    });
    const members = ["items", "additionalProperties"].flatMap((key) =>
      old[key] && now[key] ? compare(old[key], now[key], `${where}[]`, side) : [],
    );
    const [needed, needs] = [old.required ?? [], now.required ?? []];
    if (side === "response") {
      const optional = needed.filter((name) => now.properties?.[name] && !needs.includes(name));
      return [...fields, ...members, ...optional.map((name) => `${where}.${name} may now be missing`)];
    }
    // A number that was the only one allowed is its own minimum and maximum.
    const bounds = typeof old.const === "number" ? { minimum: old.const, maximum: old.const } : old;
    const tighter = [
      ...LOWER_BOUNDS.filter((key) => now[key] > (bounds[key] ?? Number.NEGATIVE_INFINITY)),
      ...UPPER_BOUNDS.filter((key) => now[key] < (bounds[key] ?? Number.POSITIVE_INFINITY)),
    ];
    return [
      ...fields,
      ...members,
      ...needs.filter((name) => !needed.includes(name)).map((name) => `${where}.${name} is now required`),
      ...tighter.map((key) => `${where} has a tighter ${key}`),
    ];
  }

  return compare;
}

/** A schema as its alternatives, each of one type or one value. */
function formsOf(schema, root) {
  const within = (schemas) => schemas.flatMap((each) => formsOf(each, root));
  if (schema.$ref) {
    const [, ...keys] = schema.$ref.split("/");
    const named = keys.reduce((parent, key) => parent?.[key], root);
    if (!named) throw new Error(`${schema.$ref} leads nowhere.`);
    return within([named]);
  }
  if (schema.anyOf ?? schema.oneOf) return within(schema.anyOf ?? schema.oneOf);
  if (schema.enum) return schema.enum.map((value) => ({ type: schema.type, const: value }));
  return Array.isArray(schema.type) ? schema.type.map((type) => ({ ...schema, type })) : [schema];
}

function covers(wide, narrow): boolean {
  if (wide.const !== undefined) return wide.const === narrow.const;
  return isAnything(wide) || wide.type === narrow.type || (wide.type === "number" && narrow.type === "integer");
}

/** What tells an object from the others in its union, such as `kind=sft`. */
function tagOf({ properties = {} }): string | undefined {
  for (const [name, schema] of Object.entries(properties)) {
    const values = schema.enum ?? [schema.const];
    if (["kind", "type"].includes(name) && values.length === 1 && values[0]) return `${name}=${values[0]}`;
  }
}

const isAnything = (form) => form.type === undefined && form.const === undefined;
const isNull = (form) => form.type === "null";
const nameOf = (form) => (form.const === undefined ? (form.type ?? "anything") : JSON.stringify(form.const));
