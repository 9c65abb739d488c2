import { z } from "zod";
import { strengthSchema } from "../../models/steering.ts";
import { meanOf } from "../../statistics/moments.ts";
import type { AnalysisCase, AnswerToken } from "../case.ts";
import { traceOf } from "../circuits/logit-difference.ts";
import { addition, directionIn, removal } from "../direction.ts";
import type { Figure } from "../figure.ts";
import type { ActivationEdit } from "../inspected-model.ts";
import { type DecodedToken, likeliestTokens } from "../logits.ts";
import type { Matrix } from "../nd-array.ts";
import { defineOperation, type OperationContext, type OutputRef, operationOptions } from "./operation.ts";

const TOP_TOKENS = 5;
const PROMPTS_SHOWN = 50;

const positions = z
  .array(z.int())
  .min(1)
  .optional()
  .describe("The token positions, all by default. Negative ones count from the end");
const direction = z
  .string()
  .min(1)
  .optional()
  .describe("A concept_direction operation, as NAME or RUN/NAME. The latest by default");

const editSchema = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.literal("zero"),
    hook: z.string().min(1),
    heads: z.array(z.int().min(0)).min(1).optional().describe("The attention heads, all by default"),
    positions,
  }),
  z.strictObject({ type: z.literal("add"), direction, strength: strengthSchema.default(1), positions }),
  z.strictObject({ type: z.literal("project_out"), direction, positions }),
]);

/** The model's likeliest next tokens after one prompt, and its logit difference if the prompt has both answers. */
interface NextTokenResult {
  readonly logit_diff: number | undefined;
  readonly top: readonly DecodedToken[];
}

interface InterventionResult {
  readonly text: string;
  readonly before: NextTokenResult;
  readonly after: NextTokenResult;
}

export const intervene = defineOperation({
  options: operationOptions("intervene", {
    edits: z.array(editSchema).min(1).describe("The edits, which are applied together"),
  }),
  inputs: ({ edits }) => edits.flatMap((edit) => (edit.type === "zero" ? [] : [directionRef(edit)])),

  async run(options, context) {
    const { cases, progress } = context;
    const edits = (await Promise.all(options.edits.map((edit) => editsOf(edit, context)))).flat();
    const prompts: InterventionResult[] = [];
    for (const each of cases) {
      const outcomeOf = async (edits: readonly ActivationEdit[]): Promise<NextTokenResult> => {
        const { logits } = await traceOf(context, { tokens: each.tokens, edits, logits: { positions: [-1] } });
        return outcome(logits as Matrix, each, context);
      };
      prompts.push({ text: each.text, before: await outcomeOf([]), after: await outcomeOf(edits) });
      await progress(prompts.length, cases.length);
    }
    const changed = prompts.filter(({ before, after }) => before.top[0]?.token !== after.top[0]?.token).length;
    return {
      summary: { prompts: prompts.length, top_token_changed: changed, logit_diff: meanChange(prompts) },
      data: { prompts },
      figures: [tableOf(prompts)],
    };
  },
});

function directionRef({ direction }: { direction?: string | undefined }): OutputRef {
  return { output: "direction", from: direction };
}

async function editsOf(
  edit: z.infer<typeof editSchema>,
  { inspector, input }: OperationContext,
): Promise<ActivationEdit[]> {
  if (edit.type === "zero") return [edit];
  const found = directionIn(await input(directionRef(edit)), inspector.structure);
  const everywhere = edit.type === "add" ? [addition(found, edit.strength)] : removal(found, inspector.structure);
  return everywhere.map((each) => ({ ...each, positions: edit.positions }));
}

function outcome(
  { data: logits }: Matrix,
  { correct, incorrect }: AnalysisCase,
  { tokenizer }: OperationContext,
): NextTokenResult {
  const top = likeliestTokens(logits, TOP_TOKENS).map(({ token, probability }) => ({
    token: tokenizer.decode([token]),
    probability,
  }));
  const logitOf = ({ token }: AnswerToken): number => logits[token] as number;
  return { logit_diff: correct && incorrect && logitOf(correct) - logitOf(incorrect), top };
}

/** Returns the mean logit difference before and after the edits, over the prompts that have both answers. */
function meanChange(
  prompts: readonly InterventionResult[],
): { before: number; after: number; change: number } | undefined {
  const diffs = (when: "before" | "after"): number[] => prompts.flatMap((each) => each[when].logit_diff ?? []);
  if (diffs("before").length === 0) return undefined;
  const [before, after] = [meanOf(diffs("before")), meanOf(diffs("after"))];
  return { before, after, change: after - before };
}

function tableOf(prompts: readonly InterventionResult[]): Figure {
  const answered = prompts.some(({ before }) => before.logit_diff !== undefined);
  const tokensOf = ({ top }: NextTokenResult) => ({ tokens: top.map(({ token }) => token) });
  return {
    kind: "table",
    title: "What the edits change",
    caption:
      "The likeliest next tokens, best first, without and with the edits." +
      (answered ? " A logit difference above zero prefers the correct answer to the incorrect one." : "") +
      (prompts.length > PROMPTS_SHOWN ? ` These are the first ${PROMPTS_SHOWN} of ${prompts.length} prompts.` : ""),
    columns: ["Prompt", "Before", "After", ...(answered ? ["Logit difference before", "Logit difference after"] : [])],
    rows: prompts
      .slice(0, PROMPTS_SHOWN)
      .map(({ text, before, after }) => [
        text,
        tokensOf(before),
        tokensOf(after),
        ...(answered ? [before.logit_diff ?? null, after.logit_diff ?? null] : []),
      ]),
  };
}
