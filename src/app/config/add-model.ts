import { isDeepStrictEqual } from "node:util";
import { parse } from "yaml";
import { isRecord } from "../../domain/collections.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { KEY_PATTERN } from "../../domain/operations/access/api-key.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import { withYamlEntry } from "../../domain/text/yaml-entry.ts";
import { runOfModel } from "../../domain/tuning/trial.ts";

/** The entries to write to a config, by section and name. */
export interface ConfigAddition {
  readonly section: "providers" | "models";
  readonly name: string;
  readonly value: object;
}

const SECRET_VARIABLE = /KEY|TOKEN|SECRET|PASSWORD/i;
/** A shorter value could be an ordinary word, or a number such as MAX_TOKENS. */
const SHORTEST_SECRET = 12;
/** How the keys of OpenAI, Anthropic, OpenRouter, Groq, Hugging Face and Google begin. */
const VENDOR_KEY = /\b(sk-|gsk_|hf_|AIza)[\w-]{30,}/;

export function checkModelName(name: string): void {
  if (!/^\w[\w.-]*$/.test(name)) {
    throw new TunesmithError("invalid_request", "A model's name may hold letters, digits, _, . and -, as in my-model.");
  }
  if (runOfModel(name)) {
    throw new TunesmithError("invalid_request", `${name} is how runs name their models. Choose another name.`);
  }
}

/** Throws, without quoting it, if any of a command's arguments holds a secret. A config is meant to be committed. */
export function refuseSecrets(texts: readonly string[], env: EnvVars): void {
  const secrets = Object.entries(env).flatMap(([name, value = ""]) =>
    SECRET_VARIABLE.test(name) && !/_(PATH|FILE)$/.test(name) && value.length >= SHORTEST_SECRET ? [value] : [],
  );
  const holdsSecret = (text: string): boolean =>
    VENDOR_KEY.test(text) || KEY_PATTERN.test(text) || secrets.some((secret) => text.includes(secret));
  if (texts.some(holdsSecret)) throw secretError();
}

export function secretError(): TunesmithError {
  return new TunesmithError(
    "invalid_request",
    "Nothing was written, because an argument looks like a key. Put the key in .env, and give its variable's name in " +
      "capitals, as in --api-key-env MY_API_KEY.",
  );
}

/** Returns a config's text with the additions. Throws unless all that it said before still means the same. */
export function withAdditions(text: string, additions: readonly ConfigAddition[]): string {
  const read = (yaml: string): Record<string, unknown> => parse(yaml, { merge: true }) ?? {};
  return additions.reduce((before, { section, name, value }) => {
    const settings = read(before);
    const entries = {
      ...(isRecord(settings[section]) && settings[section]),
      [name]: JSON.parse(JSON.stringify(value)),
    };
    const after = withYamlEntry(before, section, name, value);
    try {
      if (isDeepStrictEqual(read(after), { ...settings, [section]: entries })) return after;
    } catch {
      // This happens if the entry that was replaced had an anchor that others refer to.
    }
    const advice = `Edit the file, and put this under \`${section}\`: ${name}: ${JSON.stringify(value)}`;
    throw new TunesmithError("invalid_config", `Writing ${section}.${name} would change other settings. ${advice}`);
  }, text);
}
