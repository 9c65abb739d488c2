import { meanOf } from "../../statistics/moments.ts";
import { casesWith } from "../case.ts";
import { componentsOf, hooksAt, type ModelComponent } from "../circuits/components.ts";
import {
  activationAt,
  answerLogitsRequest,
  type CaseWithAnswers,
  dotAt,
  gradientAt,
  type InspectionContext,
  logitDiffOf,
  logitDiffSeeds,
  traceOf,
} from "../circuits/logit-difference.ts";
import { componentReport, RANKING, scored } from "../circuits/scores.ts";
import type { Figure } from "../figure.ts";
import { blockHook, PER_LAYER_OUTPUT } from "../model-structure.ts";
import { addScaled, sliceOf, zeros } from "../nd-array.ts";
import { defineOperation, operationOptions } from "./operation.ts";

const EMBEDDINGS = blockHook(0, "hook_resid_pre");

interface LogitDiffParts {
  readonly logitDiff: number;
  readonly embeddings: number;
  readonly biases: number;
  readonly components: readonly number[];
}

export const directAttribution = defineOperation({
  options: operationOptions("direct_attribution", {}),
  inputs: () => ["correct", "incorrect"],
  outputs: [RANKING],

  async run(_, context) {
    const { structure } = context.inspector;
    const components = componentsOf(structure);
    const questions = casesWith(context.cases, "correct", "incorrect");
    const byPrompt = zeros(questions.length, components.length);
    const means = new Float32Array(components.length);
    const rests: Omit<LogitDiffParts, "components">[] = [];
    for (const [index, question] of questions.entries()) {
      const { components: values, ...rest } = await split(context, question, components);
      const row = sliceOf(byPrompt, index).data;
      row.set(values);
      addScaled(means, row, 1 / questions.length);
      rests.push(rest);
      await context.progress(index + 1, questions.length);
    }

    const scores = scored(components, means);
    const mean = (key: keyof (typeof rests)[number]): number => meanOf(rests.map((rest) => rest[key]));
    const total = (part: string): number =>
      scores.reduce((sum, score) => (score.part.startsWith(part) ? sum + score.value : sum), 0);
    const parts = {
      embeddings: mean("embeddings"),
      heads: total("H"),
      ...(scores.some(({ part }) => part === "CONV") && { convolutions: total("CONV") }),
      ...(scores.some(({ part }) => part === "DELTA") && { delta_nets: total("DELTA") }),
      mlps: total("MLP"),
      biases: mean("biases"),
    };
    const report = componentReport(scores, structure.layers, {
      title: "Direct attribution",
      caption:
        "How far each attention head (H) and MLP pushes the output toward the right answer (above 0) or the wrong " +
        "one (below 0), by what it writes at the last token. One that works only through later layers shows as 0.",
      valueLabel: "Logit difference",
    });
    return {
      summary: { logit_diff: mean("logitDiff"), parts, ...report.summary },
      data: { ...report.data, components: components.map(({ name }) => name) },
      tensors: { ...report.tensors, by_prompt: byPrompt },
      figures: [...report.figures, partBars(parts)],
    };
  },
});

/**
 * Splits the logit difference by component. With the scales of the norms on its way frozen, it is linear in each
 * component's output, and freezing those outputs leaves only direct paths, so a share is activation times gradient. The
 * gradient includes the norm's centring and the adapted output projection, so no per-head output is ever built.
 */
async function split(
  session: InspectionContext,
  question: CaseWithAnswers,
  components: readonly ModelComponent[],
): Promise<LogitDiffParts> {
  const { seeds, bias } = await logitDiffSeeds(session, question);
  const writers = hooksAt(components);
  const heads = components.filter(({ head }) => head !== undefined);
  const attentions = hooksAt(heads.map(({ layer }) => ({ hook: blockHook(layer, "hook_attn_out") })));
  const all = Object.keys(session.inspector.structure.hooks);
  const perLayer = all.filter((hook) => hook.endsWith(PER_LAYER_OUTPUT));
  const scales = all.filter((hook) => /(ln_final|ln1_post)\.hook_scale$/.test(hook));
  const hooks = [EMBEDDINGS, ...perLayer, ...writers, ...attentions];
  const trace = await traceOf(session, {
    ...answerLogitsRequest(question, question.tokens),
    read: hooks,
    backward: { seeds, of: hooks, frozen: [...writers, ...perLayer, ...scales] },
  });
  const share = (hook: string, head?: number): number =>
    dotAt(activationAt(trace, hook), gradientAt(trace, hook), -1, head);
  const sum = (some: readonly string[]): number => some.reduce((total, hook) => total + share(hook), 0);
  return {
    logitDiff: logitDiffOf(trace),
    embeddings: sum([EMBEDDINGS, ...perLayer]),
    // An attention layer's output minus the sum of its heads is the bias of its output projection.
    biases: bias + sum(attentions) - sum(hooksAt(heads)),
    components: components.map(({ hook, head }) => share(hook, head)),
  };
}

function partBars(parts: Readonly<Record<string, number>>): Figure {
  return {
    kind: "bars",
    title: "Where the logit difference comes from",
    caption: "These add up to the mean logit difference: the right answer's logit minus the wrong one's.",
    valueLabel: "Logit difference",
    bars: Object.entries(parts).map(([label, value]) => ({ label, value })),
  };
}
