import { type Message, textOf } from "../../chat/message.ts";
import { MAX_ANSWER_LENGTH, markedAnswers } from "./answer-markers.ts";
import { digitRunsIn } from "./numbers.ts";

const LABEL = /^[\s#*[]{0,8}(?:Question|Q|Problem|Exercise|User|Human) ?\d{0,4}\*{0,2}[:\]][\s*]*/i;
const LINE_OR_LABEL = /(?<=\n)|(?<=[\d.>}] ?)(?=(?:Question|Q):)/;
/** Matches a label in any language, such as "Frage 2:", which may introduce a question. */
const OTHER_LABEL = /^\p{L}{1,20} ?\d{0,4} ?[:：]/u;
const ASKS = /\b(?:how (?:many|much|long|far|old|fast)|what)\b/i;
const DOUBT =
  /\b(?:wait|hmm+|actually|check|verify|sure|why|mistake|oops|sorry|forgot|correction)\b|^\W*(?:but|so|no|hold on)\b|\b(?:did|do|am) I\b/i;
const TASK = /(?:^|[.!] )(?:Find|Calculate|Compute|Determine|Evaluate|Simplify|Solve|Work out)\b/;
const STEP = /^\W*(?:step ?\d|\d+[.)] )/i;
/** Matches the line that ends a GSM8K solution, such as "#### 42". */
const CLOSING_LINE = /^#### ?[-$]?\d[\d.,]*\s*$/;
/** Matches a line that holds only a number or a choice, with or without a caption. */
const BARE_ANSWER =
  /^[^\p{L}\d]*(?:\d(?:[\d.,/]*\d)?(?: \p{L}+)?|(?:\p{L}{2,20} ?[:：][ *(]*)?(?:\d+|[A-Z](?:[).] .*\p{L})?))[^\p{L}\d]*$/u;
/** Matches text that starts with a value, unlike the prose after the marker in "To find the answer: first add them". */
const VALUE = /^[^\p{L}\d]*(?:\d|\\|\p{L}(?!\p{L}| \p{L}{2}))/u;
/** Markers that a model uses only for its final answer, and not for the result of a step. */
const FINAL = /#### ?[-$\d]|\\boxed|<answer>|final answer/i;

/** The last question in the prompt, without any worked examples that lead up to it. */
export function lastQuestion(input: readonly Message[]): string {
  const message = input.findLast(({ role }) => role === "user");
  const lines = message ? textOf(message).split("\n") : [];
  const start = lines.findLastIndex((line) => LABEL.test(line));
  return lines.slice(Math.max(0, start)).join("\n");
}

/** Cuts a reply off where, after answering, it invents another question. Base models often do this. */
export function trimInventedQuestions(reply: string, question: string): string {
  const lines = reply.split(LINE_OR_LABEL);
  const repeats = (line: string): boolean => withoutLabel(line) !== "" && question.includes(withoutLabel(line));
  // If the reply repeats the question, skip the text before that, which may be a copy of the prompt's examples.
  const start = lines.findIndex((line) => isQuestion(line) && repeats(line)) + 1;
  const known = new Set(digitRunsIn(question));
  let from = start;
  let previous = "";
  for (const [at, line] of lines.entries()) {
    if (at < start || line.trim() === "") continue;
    const figures = digitRunsIn(line);
    const hasOwnFigures = figures.length > 1 && figures.some((figure) => !known.has(figure));
    if ((isQuestion(line) || (hasOwnFigures && statesNewProblem(line, previous))) && !repeats(line)) {
      const since = lines.slice(from, at).join("");
      const [marked = ""] = markedAnswers(since);
      const isMarked = VALUE.test(marked);
      const isWorkedOut = hasOwnFigures && LABEL.test(line) && /\d/.test(previous) && /\n\s*\n$/.test(since.slice(-9));
      // A reply that asks a question before answering is working in steps, so "Answer:" may only end a step.
      const hasAnswered =
        from === start ? isMarked || isWorkedOut || endsInBareAnswer(since) : isMarked && FINAL.test(since);
      if (hasAnswered) return lines.slice(0, at).join("");
      from = at + 1;
    }
    for (const figure of figures) known.add(figure);
    previous = line;
  }
  return reply;
}

/** Whether a line poses a new problem without a question mark: as an instruction, or as new text after "#### 42". */
function statesNewProblem(line: string, previous: string): boolean {
  const text = line.slice(0, MAX_ANSWER_LENGTH);
  if (DOUBT.test(text) || STEP.test(text)) return false;
  if (TASK.test(text)) return true;
  if (!CLOSING_LINE.test(previous) || /=|####|answer/i.test(text) || FINAL.test(text)) return false;
  return !digitRunsIn(text).includes(digitRunsIn(previous)[0] ?? "");
}

/** Whether the last line is only an answer. Two such lines in a row are a list, and do not count. */
function endsInBareAnswer(text: string): boolean {
  const [last = "", before = ""] = text.trim().slice(-MAX_ANSWER_LENGTH).split("\n").reverse();
  return BARE_ANSWER.test(last) && !BARE_ANSWER.test(before);
}

function isQuestion(line: string): boolean {
  const text = line.slice(0, MAX_ANSWER_LENGTH);
  if (LABEL.test(text)) return true;
  return /[?？]/.test(text) && !DOUBT.test(text) && (OTHER_LABEL.test(text) || (ASKS.test(text) && /\d/.test(text)));
}

function withoutLabel(line: string): string {
  return line.replace(LABEL, "").trim();
}
