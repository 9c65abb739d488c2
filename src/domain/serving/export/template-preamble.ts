import { z } from "zod";
import type { Tokenizer } from "../../chat/tokens.ts";
import type { ModelProfile } from "../../models/model-profile.ts";
import { rendererNameSchema } from "../../models/renderers/renderers.ts";
import { parseJson } from "../../text/json.ts";
import { jinjaText } from "./jinja-text.ts";

const settingsSchema = z.object({ renderer: rendererNameSchema, system_prompt: z.string().optional() });
export type ExportSettings = z.infer<typeof settingsSchema>;

/** llama.cpp gives some templates an empty system message as a list of parts. */
const IS_ONE_EMPTY_PART =
  'messages[0].content is not string and messages[0].content | length == 1 and messages[0].content[0].text == ""';

const END = "{# end of tunesmith's preamble #}\n";
const PREAMBLE = new RegExp(`^\\{# tunesmith ([^#]+) #\\}.*?${END.replace(/[{}]/g, "\\$&")}`, "s");

/**
 * Returns the first lines of an exported template, which make the checkpoint's system prompt the default. As in a
 * served chat, a system message replaces it and an empty one turns it off. A comment stores the settings for
 * `readPreamble`.
 */
export function writePreamble(settings: ExportSettings, tokenizer: Tokenizer): string {
  // "#" and "%" are escaped, so that a system prompt can neither end the Jinja comment nor contain a tag.
  const json = JSON.stringify(settings).replace(/[#%]/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`);
  const comment = `{# tunesmith ${json} #}\n`;
  if (!settings.system_prompt) return comment + END;
  return `${comment}{%- if messages[0].role not in ["system", "developer"] %}
  {%- set messages = [{"role": "system", "content": ${jinjaText(tokenizer.quote(settings.system_prompt))} }] + messages %}
{%- elif not messages[0].content or (${IS_ONE_EMPTY_PART}) %}
  {%- set messages = messages[1:] %}
{%- endif %}
${END}`;
}

/** For a model that tunesmith exported, returns the settings in its template's preamble, and its profile without it. */
export function readPreamble(profile: ModelProfile): { profile: ModelProfile; settings?: ExportSettings } {
  const { default: template = "", toolUse } = profile.chatTemplate ?? {};
  const settings = settingsSchema.safeParse(parseJson(PREAMBLE.exec(template)?.[1] ?? "")).data;
  if (!settings) return { profile };
  const chatTemplate = { default: template.replace(PREAMBLE, ""), toolUse: toolUse?.replace(PREAMBLE, "") };
  return { profile: { ...profile, chatTemplate }, settings };
}
