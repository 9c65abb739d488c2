import type { Message } from "../../../chat/message.ts";
import { TunesmithError } from "../../../errors.ts";
import type { ModelProfile } from "../../model-profile.ts";
import { compileJinja } from "./interpreter.ts";

/** The variables that a template gets besides the chat, like `chat_template_kwargs` in vLLM. */
export type TemplateVariables = Readonly<Record<string, string | boolean>>;

/** One setting, as the variables by which different templates know it. The first that a template obeys is used. */
type Switch = readonly (readonly [variable: string, value: string | boolean])[];

const THINK: Switch = [
  ["enable_thinking", true],
  ["thinking", true],
  ["reasoning_effort", "high"],
];
const NO_THINK: Switch = [
  ["enable_thinking", false],
  ["thinking", false],
  ["reasoning_effort", "none"],
];
const keepHistory = (keep: boolean): Switch => [
  ["preserve_thinking", keep],
  ["truncate_history_thinking", !keep],
  ["drop_thinking", !keep],
  ["clear_thinking", !keep],
];
const effort = (level: string): Switch => [["reasoning_effort", level]];

/** The renderers that run the model's own template, with the switch that each sets. */
const GENERAL = {
  chat_template: [],
  chat_template_thinking: THINK,
  chat_template_disable_thinking: NO_THINK,
  chat_template_preserve_thinking: keepHistory(true),
  chat_template_strip_thinking_history: keepHistory(false),
  chat_template_minimal_reasoning: effort("minimal"),
  chat_template_low_reasoning: effort("low"),
  chat_template_medium_reasoning: effort("medium"),
  chat_template_high_reasoning: effort("high"),
  chat_template_xhigh_reasoning: effort("xhigh"),
  chat_template_max_reasoning: effort("max"),
} satisfies Record<string, Switch>;

/** tinker-cookbook's names for the same thing. */
const COOKBOOK = {
  qwen3_5: THINK,
  qwen3_5_disable_thinking: NO_THINK,
  qwen3_5_preserve_thinking: keepHistory(true),
  qwen3_8_xhigh_reasoning: effort("xhigh"),
  qwen3_8_medium_reasoning: effort("medium"),
  qwen3_8_low_reasoning: effort("low"),
  qwen3_8_disable_thinking: NO_THINK,
  qwen4_high_reasoning: effort("high"),
  qwen4_xhigh_reasoning: effort("xhigh"),
  qwen4_low_reasoning: effort("low"),
  qwen4_disable_thinking: NO_THINK,
  qwen4_strip_thinking_history: keepHistory(false),
  deepseekv4_1: THINK,
  deepseekv4_1_low_reasoning: effort("low"),
  deepseekv4_1_max_reasoning: effort("max"),
  deepseekv4_1_disable_thinking: NO_THINK,
  deepseekv4_1_preserve_thinking: keepHistory(true),
  glm5_3_max_reasoning: effort("max"),
  glm5_3_high_reasoning: effort("high"),
  glm5_3_low_reasoning: effort("low"),
  nemotron3: THINK,
  nemotron3_low_thinking: [["low_effort", true]],
  nemotron3_disable_thinking: NO_THINK,
  nemotron3_preserve_thinking: keepHistory(true),
  nemotron3_ultra: THINK,
  nemotron3_ultra_medium_thinking: [["medium_effort", true]],
  nemotron3_ultra_disable_thinking: NO_THINK,
  nemotron3_ultra_preserve_thinking: keepHistory(true),
  tml_v0: effort("high"),
} satisfies Record<string, Switch>;

const SWITCHES: Readonly<Record<string, Switch>> = { ...GENERAL, ...COOKBOOK };

export type TemplateRendererName = keyof typeof GENERAL | keyof typeof COOKBOOK;
export const TEMPLATE_RENDERERS = Object.keys(SWITCHES) as TemplateRendererName[];

export function isTemplateRenderer(name: string): name is TemplateRendererName {
  return Object.hasOwn(SWITCHES, name);
}

const USER: Message = { role: "user", content: "?" };
const REASONED = { role: "assistant", content: "!", reasoning_content: "." };
const CALLING = { ...REASONED, tool_calls: [{ type: "function", function: { name: "f", arguments: {} } }] };
/** Gemma 4 keeps only the earlier reasoning that led to a call. */
const CHATS = [[USER], [USER, REASONED, USER], [USER, CALLING, { role: "tool", content: "?" }, REASONED, USER]];

/** The variables that a renderer gives this model's template. Throws if the template would ignore its switch. */
export function templateVariables(name: TemplateRendererName, model: ModelProfile): TemplateVariables {
  const [wanted = [], source] = [SWITCHES[name], model.chatTemplate?.default];
  if (wanted.length === 0 || source === undefined) return {};
  const obeyed = wanted.find(([variable, value]) => obeys(source, model, variable, value));
  if (obeyed) return { [obeyed[0]]: obeyed[1] };
  const able = Object.entries<Switch>(GENERAL)
    .filter(([, each]) => each.length === 0 || each.some((setting) => obeys(source, model, ...setting)))
    .map(([other]) => other);
  throw new TunesmithError(
    "unsupported_model",
    `The renderer ${name} sets ${wanted[0]?.join(" to ")}, which this model's chat template does not offer. Use one of: ${able.join(", ")}.`,
  );
}

/** Whether the template accepts the value, and writes something else for another one. */
function obeys(source: string, model: ModelProfile, variable: string, value: string | boolean): boolean {
  const write = (given: string | boolean): (string | undefined)[] =>
    CHATS.map((messages) => {
      try {
        const variables = { ...model.namedTokens, messages, tools: null, add_generation_prompt: true };
        return compileJinja(source, "2000-01-01")({ ...variables, [variable]: given });
      } catch {
        return undefined;
      }
    });
  if (!source.includes(variable)) return false;
  const written = write(value);
  if (written[0] === undefined) return false;
  if (`${written}` !== `${write(typeof value === "boolean" ? !value : "unknown")}`) return true;
  // GLM's template takes every effort that it does not know as its default, which it names.
  return typeof value === "string" && new RegExp(`effort\\W+${value}\\b`, "i").test(written[0]);
}
