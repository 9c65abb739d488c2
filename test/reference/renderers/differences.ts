import { isDeepStrictEqual } from "node:util";
import { textOf, thinkingOf } from "../../../src/domain/chat/message.ts";

const PYTHON_STRIP = /^[\p{White_Space}\p{Cc}]+|[\p{White_Space}\p{Cc}]+$/gu;

const repliesIn = (messages = []) => messages.filter(({ role }) => role === "assistant");

const escapeRegExp = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const unescaped = (text) => text.replace(/\\u([\da-f]{4})/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
const hasCalls = ({ messages }) => messages.some((m) => m.tool_calls);
const hasTools = (found) => found.tools.length > 0 || hasCalls(found);
const hasReasoning = (reply) => thinkingOf(reply) !== "" || textOf(reply).startsWith("<think>");
const earlierReasoning = ({ of, messages }) =>
  repliesIn(of === "prompt" ? messages : messages.slice(0, -1)).some(hasReasoning);

/** Takes the results out of a gpt-oss chat if they are as given, or in JSON's quotes. */
function withoutResults(text, { messages }) {
  const results = messages.filter(({ role }) => role === "tool").flatMap((m) => [textOf(m), JSON.stringify(textOf(m))]);
  const pattern = `(?<=commentary<\\|message\\|>)(${results.map(escapeRegExp).join("|")})(?=<\\|end\\|>)`;
  return text.replace(new RegExp(pattern, "g"), "");
}

/**
 * Where an example or a prompt is written differently: on which chats, and an edit that takes the difference out of
 * either side's text, in this order. What is left must be equal. templates.test.ts checks what we write in place of the cookbook's.
 */
const WRITTEN_DIFFERENTLY = {
  "gpt-oss's calls and results as in the template": {
    when: (found) => found.name.startsWith("gpt_oss") && hasCalls(found),
    edit: (text, found) =>
      withoutResults(text, found)
        .replace(/(<\|constrain\|>)?json<\|message\|>(.*?)(?=<\|call\|>)/gs, (_, __, json) =>
          JSON.stringify(JSON.parse(json)),
        )
        .replace(
          /(?<!to=assistant<\|channel\|>)commentary(?=<\|message\|>(?:(?!<\|end\|>).)*<\|end\|><\|start\|>assistant to=)/gs,
          "analysis",
        ),
  },
  "messages trimmed": {
    when: ({ name }) => name === "llama3",
    edit: (text) =>
      text
        .split(/(<\|\w+\|>)/)
        .map((piece) => piece.replace(PYTHON_STRIP, ""))
        .join(""),
  },
  "JSON not escaped to ASCII": { when: hasTools, edit: unescaped },
  "results share a turn": {
    when: (found) => found.name.startsWith("qwen3") && hasCalls(found),
    edit: (text) => text.replace(/(?<=<\/tool_response>)(<\|im_end\|>)?(\n<\|im_start\|>user)?\n?/g, ""),
  },
  "the reasoning of earlier replies as in the template": {
    when: (found) =>
      /^(qwen3|qwen3_disable_thinking|deepseek.*|gpt_oss.*)$/.test(found.name) && earlierReasoning(found),
    edit: (text, { name }) =>
      name.startsWith("gpt_oss")
        ? text.replace(/<\|channel\|>analysis<\|message\|>.*?<\|end\|><\|start\|>assistant/gs, "")
        : text
            .replace(/<think>.*?<\/think>/gs, "")
            .replace(name.startsWith("qwen3") ? /(?<=assistant\n|<\|im_end\|>|<\/tool_response>|^)\n+/g : /(?!)/, ""),
  },
  "no newline between reasoning and a call": {
    when: (found) => found.name.startsWith("qwen3") && hasCalls(found) && hasReasoning(found.messages.at(-1)),
    edit: (text) => text.replace(/\n+(?=<tool_call>)/g, ""),
  },
  "an empty system message as in the template": {
    when: ({ messages: [first] }) => first.role === "system" && textOf(first) === "",
    edit: (text) =>
      text.replace(
        /\n*(?=# Tools)|You are Kimi.*?Moonshot AI\.|(<\|start\|>developer)?<\|message\|># Instructions\n{4}<\|end\|>/g,
        "",
      ),
  },
  "gpt-oss's declarations as in the template": {
    when: ({ name, tools }) => name.startsWith("gpt_oss") && tools.length > 0,
    // The developer's turn holds the system message, which the cookbook then does not count as one.
    edit: (text, { isTrained, trainOn }) =>
      text
        .replace(/namespace functions \{.*?\} \/\/ namespace functions/s, "")
        .replace(/(<\|end\|>(<\|start\|>system)?<\|message\|>|\n)(?=Calls to these)/, "")
        .replace(
          isTrained && trainOn === "all_user_and_system_messages"
            ? /^<\|message\|># .*?functions\n\n<\|end\|>/s
            : /(?!)/,
          "",
        ),
  },
  "typed control token": {
    when: ({ messages, typed }) => messages.some((m) => textOf(m).includes(typed)),
    edit: (text) => text,
  },
  "no <UNUSED>": {
    when: ({ name, of, messages }) => name === "role_colon" && of === "example" && messages.at(-1).role !== "assistant",
    edit: (text) => text.replace(/<UNUSED>$/, ""),
  },
  "history that ends with a reply": {
    when: ({ of, messages }) => of === "prompt" && messages.at(-1).role === "assistant",
    edit: (text) => text.replace(/<\|(return|end)\|>|(<think>.*?<\/think>|<\/think>|\n)/gs, ""),
  },
  "end token after an empty reply": {
    when: ({ name, messages }) =>
      name.startsWith("deepseek") && repliesIn(messages).some((reply) => textOf(reply) === ""),
    edit: (text) => text.replace(/<｜end▁of▁sentence｜>|<\/?think>/g, ""),
  },
  "one think block, not two": {
    when: ({ name, messages }) =>
      name === "kimi_k2" && repliesIn(messages).some((reply) => textOf(reply).startsWith("<think>")),
    edit: (text) => text.replace(/<think>.*?<\/think>/gs, ""),
  },
  "a header's newline merges with the message's": {
    when: ({ name, messages }) =>
      /^(qwen3|kimi)/.test(name) && messages.some((m) => m.role !== "assistant" && /^\s*[\r\n]|^$/.test(textOf(m))),
    edit: (text, { isTrained }) => (isTrained ? text.replace(/(?<=^|<\|im_end\|>)\s+/g, "") : text),
  },
};

/** Whether both sides write the same text and train the same text, once these kinds of difference are taken out. */
function sameText(found, kinds) {
  const edited = (tokens, isTrained) =>
    kinds.reduce((text, kind) => WRITTEN_DIFFERENTLY[kind].edit(text, { ...found, isTrained }), found.decode(tokens));
  const texts = ({ tokens, weights }) => [
    edited(tokens, false),
    edited(
      tokens.filter((_, i) => weights?.[i]),
      true,
    ),
  ];
  return isDeepStrictEqual(texts(found.ours), texts(found.theirs));
}

/** The kinds of deliberate difference that account for a result, all listed in docs/reference/models-renderers.md. None if none does. */
export function kindsOfDifference(found) {
  const whole = Object.keys(OTHER_DIFFERENCES).find((kind) => OTHER_DIFFERENCES[kind](found));
  if (whole) return [whole];
  if (found.of === "reply" || [found.ours, found.theirs].includes("refused")) return [];
  const kinds = Object.keys(WRITTEN_DIFFERENTLY).filter((kind) => WRITTEN_DIFFERENTLY[kind].when(found));
  if (!sameText(found, kinds)) return [];
  const needed = kinds.filter(
    (kind) =>
      !sameText(
        found,
        kinds.filter((other) => other !== kind),
      ),
  );
  return needed.length > 0 ? needed : kinds;
}

const sameReading = ({ of, ours, theirs }, change) => of === "reply" && isDeepStrictEqual(change(ours), change(theirs));

/** Each is asked only about a result that differs, and where it can, requires that nothing else does. */
const OTHER_DIFFERENCES = {
  "tool calls refused, not dropped": ({ name, ours, messages }) =>
    name === "llama3" && ours === "refused" && messages.some((m) => m.tool_calls),

  "reasoning refused, not dropped": ({ name, ours, of, messages }) =>
    /^deepseekv3(_disable_thinking)?$/.test(name) &&
    of === "example" &&
    ours === "refused" &&
    hasReasoning(messages.at(-1)),

  "role_colon writes tools and reasoning": (found) =>
    found.name === "role_colon" &&
    found.of !== "reply" &&
    found.ours !== "refused" &&
    (hasTools(found) || found.messages.some(thinkingOf)),

  "role_colon reads think tags": (found) =>
    found.name === "role_colon" &&
    found.of === "reply" &&
    found.theirs.text.startsWith("<think>") &&
    [found.ours.thinking, found.ours.text].every((part) => found.theirs.text.includes(part.trimEnd())),

  "several replies with thinking off": ({ name, theirs, trainOn, messages }) =>
    name === "qwen3_disable_thinking" &&
    theirs === "refused" &&
    trainOn === "last_assistant_turn" &&
    messages.slice(messages.findLastIndex(({ role }) => role === "user")).some((m) => m.tool_calls),

  "default system message under customized": ({ name, theirs, trainOn, messages, tools }) =>
    theirs === "refused" &&
    trainOn === "customized" &&
    (name === "kimi_k2" ? messages[0].role !== "system" && tools.length === 0 : /^gpt_oss_.*_reasoning/.test(name)),

  "truncated reply taken apart": ({ of, name, ours, theirs }) =>
    of === "reply" &&
    name !== "role_colon" &&
    [ours, theirs].every(({ ending }) => ending === "malformed") &&
    [ours.thinking, ours.text].every((part) => theirs.text.includes(part)),

  "blank line kept at the end of a reply": (found) =>
    found.name === "role_colon" &&
    found.ours.ending === "stop_sequence" &&
    sameReading(found, (reading) => (reading === found.ours ? reading : { ...reading, text: `${reading.text}\n\n` })),

  "white space kept beside a call": (found) =>
    found.name.startsWith("deepseek") &&
    found.ours.calls?.length > 0 &&
    sameReading(found, (reading) => ({ ...reading, text: reading.text.replace(PYTHON_STRIP, "") })),

  "blank channel read as it is": (found) =>
    found.name.startsWith("gpt_oss") &&
    sameReading(found, ({ text, thinking, ...rest }) => {
      // The cookbook drops a blank channel, and gives the raw text if none is left.
      const said = (part) => (part.startsWith("<|channel|>") || !part.replace(PYTHON_STRIP, "") ? "" : part);
      return { ...rest, text: said(text), thinking: said(thinking) };
    }),

  "no newline before a call": (found) =>
    found.name.startsWith("qwen3") &&
    found.ours.calls?.length > 0 &&
    sameReading(found, (reading) => ({ ...reading, text: reading.text.replace(/\n+$/, "") })),
};
