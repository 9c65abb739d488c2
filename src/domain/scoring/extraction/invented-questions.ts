import { type Message, textOf } from "../../chat/message.ts";
import { MAX_ANSWER_LENGTH, markedAnswers } from "./answer-markers.ts";
import { digitRunsIn } from "./numbers.ts";

const LABEL = /^[\s#*[]{0,8}(?:Question|Q|Problem|Exercise|User|Human) ?\d{0,4}\*{0,2}[:\]][\s*]*/i;
const LINE_OR_LABEL = /(?<=\n)|(?<=[\d.>}] ?)(?=(?:Question|Q):)/;
/** A question under a label in any language, or one that asks for an amount from figures that it gives. */
const OTHER_LABEL = /^\p{L}{1,20} ?\d{0,4} ?[:：]/u;
const ASKS = /\b(?:how (?:many|much|long|far|old|fast)|what)\b/i;
const DOUBT =
  /\b(?:wait|hmm+|actually|check|verify|sure|why|mistake|oops|sorry|forgot|correction)\b|^\W*(?:but|so|no|hold on)\b|\b(?:did|do|am) I\b/i;
const TASK = /(?:^|[.!] )(?:Find|Calculate|Compute|Determine|Evaluate|Simplify|Solve|Work out)\b/;
const STEP = /^\W*(?:step ?\d|\d+[.)] )/i;
/** GSM8K's last line. */
const CLOSING_LINE = /^#### ?[-$]?\d[\d.,]*\s*$/;
/** A line that is only a number or a choice, perhaps under a caption. */
const BARE_ANSWER =
  /^[^\p{L}\d]*(?:\d(?:[\d.,/]*\d)?(?: \p{L}+)?|(?:\p{L}{2,20} ?[:：][ *(]*)?(?:\d+|[A-Z](?:[).] .*\p{L})?))[^\p{L}\d]*$/u;
/** A value, and not the prose in "To find the answer: first add them". */
const VALUE = /^[^\p{L}\d]*(?:\d|\\|\p{L}(?!\p{L}| \p{L}{2}))/u;
/** Markers that a model does not put on the answer to one of its own steps. */
const FINAL = /#### ?[-$\d]|\\boxed|<answer>|final answer/i;

/** The last question in the prompt, without any worked examples that lead up to it. */
export function lastQuestion(input: readonly Message[]): string {
  const message = input.findLast(({ role }) => role === "user");
  const lines = message ? textOf(message).split("\n") : [];
  const start = lines.findLastIndex((line) => LABEL.test(line));
  return lines.slice(Math.max(0, start)).join("\n");
}

/** The reply up to where, having answered, it invents another question. Models that are not tuned for chat do this. */
export function trimInventedQuestions(reply: string, question: string): string {
  const lines = reply.split(LINE_OR_LABEL);
  const repeats = (line: string): boolean => withoutLabel(line) !== "" && question.includes(withoutLabel(line));
  // What comes before the question is repeated may be the prompt's examples.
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
      // A reply that asks before it has answered is working in steps, and "Answer:" then ends only a step.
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

/** Without a question mark: by an instruction or, in any language, by a new story after GSM8K's last line. */
function statesNewProblem(line: string, previous: string): boolean {
  const text = line.slice(0, MAX_ANSWER_LENGTH);
  if (DOUBT.test(text) || STEP.test(text)) return false;
  if (TASK.test(text)) return true;
  if (!CLOSING_LINE.test(previous) || /=|####|answer/i.test(text) || FINAL.test(text)) return false;
  return !digitRunsIn(text).includes(digitRunsIn(previous)[0] ?? "");
}

/** Two such lines in a row are a list. */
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
