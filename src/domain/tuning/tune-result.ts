import { z } from "zod";
import { scoreSummarySchema } from "../runs/results.ts";
import { pairedTestSchema } from "../statistics/paired.ts";

const candidateResultSchema = z.object({
  name: z.string(),
  model: z.string().nullable().describe("The candidate's name as a model. Null if it was not tried"),
  method: z.string().describe("What its best round used, or why it was not tried"),
  trained: z.boolean(),
  validation: scoreSummarySchema.nullable().describe("On fewer rows than the others if it was slow or far behind"),
  seconds: z.number().describe("Spent on all its rounds"),
  latency_ms: z.number().nullable().describe("For one request at a time"),
  cost_per_1000: z.number().nullable().describe("US dollars for 1,000 replies. Null when unknown"),
});
export type CandidateResult = z.infer<typeof candidateResultSchema>;

const differenceShape = pairedTestSchema.pick({ delta: true, ci95: true, p_value: true }).shape;

const learningCurveSchema = z.object({
  candidate: z.string(),
  points: z.array(z.object({ rows: z.int(), validation: scoreSummarySchema })).describe("Fewest rows first"),
  trained_longer: z.boolean().describe("The later points had more training as well as more rows"),
  still_rising: z.boolean().describe("The last point is significantly above the one before it"),
});
export type LearningCurve = z.infer<typeof learningCurveSchema>;

export const tuneResultSchema = z.object({
  model: z.string().describe("The winner, usable wherever a model is named"),
  winner: z.string().describe("The candidate that won"),
  task: z.string(),
  metric: z.string(),
  test: scoreSummarySchema,
  eval: z.string().describe("The eval run that scored the winner on the test rows"),
  baseline: z
    .object({ name: z.string(), model: z.string(), eval: z.string(), test: scoreSummarySchema, ...differenceShape })
    .describe("The best candidate that needed no training, and by how much the winner beat it on the same rows"),
  chance: z
    .object({ test: scoreSummarySchema, ...differenceShape })
    .describe("The better of always giving the commonest answer and of giving the winner's replies in random order"),
  learned: z.boolean().describe("The winner is significantly better than chance"),
  conclusion: z.array(z.string()).describe("What the figures mean, in sentences"),
  candidates: z.array(candidateResultSchema),
  learning_curve: learningCurveSchema.nullable().describe("Null if there was no time for it"),
  suspects: z.int().nullable().describe("How many training rows may be mislabelled. Null if they were not checked"),
  datasets: z.object({ train: z.string(), validation: z.string(), test: z.string() }),
  rows: z.object({ train: z.int(), validation: z.int(), test: z.int() }),
  seconds: z.number().describe("The time that the run took, downloads aside"),
});
export type TuneResult = z.infer<typeof tuneResultSchema>;

export const suspectSchema = z.object({
  index: z.int().describe("The row's rank, from 0 for the most suspect"),
  row_id: z.int().describe("The row's position in the run's `dataset`, from 0"),
  line: z.int().describe("The row's line in the file"),
  input: z.string(),
  label: z.string(),
  likely: z.string().describe("The label that a model gave the row without having seen it"),
  probability: z.number().describe("Of the likely label"),
  label_probability: z.number().describe("Of the row's own label"),
});
export type Suspect = z.infer<typeof suspectSchema>;
