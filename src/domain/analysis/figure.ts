import { z } from "zod";

// A figure describes data and not its drawing, so that HTML reports and the web page draw the same pictures.

const words = {
  title: z.string(),
  caption: z.string().describe("How to read the figure, in plain words"),
};

/** A plotted value is nullable, because JSON stores NaN and the infinities as null. */
const value = z.number().nullable().describe("Null where there is no value");

const colouring = {
  scale: z.enum(["diverging", "sequential"]).describe("Diverging is centred on zero. Sequential runs from low to high"),
  valueLabel: z.string().optional().describe("What the colour measures"),
};

const axes = { xLabel: z.string(), yLabel: z.string() };

const grid = {
  rows: z.array(z.string()).describe("Row labels, from the top"),
  columns: z.array(z.string()).describe("Column labels, from the left"),
  rowLabel: z.string().optional().describe("What the rows are, such as Layer"),
  columnLabel: z.string().optional(),
};

const cells = z.array(z.array(value)).describe("Values by row, then by column");

const findings = z.object({
  kind: z.literal("findings"),
  ...words,
  items: z.array(z.string()).describe("Short, plain sentences"),
});

const heatmap = z.object({
  kind: z.literal("heatmap"),
  ...words,
  ...colouring,
  ...grid,
  values: cells,
  texts: z.array(z.array(z.string())).optional().describe("Text to write in the cells, such as the likeliest token"),
});

/** Several small heatmaps that share labels and a colour scale, such as one pattern per attention head. */
const heatmaps = z.object({
  kind: z.literal("heatmaps"),
  ...words,
  ...colouring,
  ...grid,
  panels: z.array(z.object({ title: z.string(), values: cells })),
});

const tokens = z.object({
  kind: z.literal("tokens"),
  ...words,
  ...colouring,
  rows: z.array(
    z.object({
      label: z.string().optional(),
      tokens: z.array(
        z.object({ text: z.string().describe("The token's decoded text"), value, tooltip: z.string().optional() }),
      ),
    }),
  ),
});

const bars = z.object({
  kind: z.literal("bars"),
  ...words,
  valueLabel: z.string().optional(),
  bars: z.array(z.object({ label: z.string(), value })).describe("The bars, from the top"),
});

const lines = z.object({
  kind: z.literal("lines"),
  ...words,
  ...axes,
  series: z.array(z.object({ name: z.string(), points: z.array(z.object({ x: z.number(), y: value })) })),
  xTicks: z.array(z.string()).optional().describe("Names for x = 0, 1, 2 and so on"),
});

const scatter = z.object({
  kind: z.literal("scatter"),
  ...words,
  ...axes,
  points: z.array(z.object({ x: value, y: value, label: z.string().optional(), group: z.string().optional() })),
  diagonal: z.boolean().optional().describe("Draws y = x, to compare an estimate with the truth"),
});

const href = z.string().describe("Only https addresses become links");

const table = z.object({
  kind: z.literal("table"),
  ...words,
  columns: z.array(z.string()),
  rows: z.array(
    z.array(
      z.union([
        z.string(),
        value,
        z.object({ text: z.string(), href }),
        z.object({ tokens: z.array(z.string()).describe("Decoded tokens. Each is boxed, with its whitespace shown") }),
      ]),
    ),
  ),
});

const graph = z.object({
  kind: z.literal("graph"),
  ...words,
  layers: z.array(z.string()).describe("Layer labels, from the input at the bottom to the output at the top"),
  positions: z.array(z.string()).describe("The prompt's tokens"),
  nodes: z.array(
    z.object({
      id: z.string(),
      layer: z.int().describe("An index into layers"),
      position: z.int().describe("An index into positions"),
      role: z.enum(["embedding", "feature", "error", "logit"]),
      label: z.string(),
      tooltip: z.string().optional(),
      href: href.optional(),
    }),
  ),
  edges: z.array(z.object({ source: z.string(), target: z.string(), weight: z.number() })),
});

export const figureSchema = z.discriminatedUnion("kind", [
  findings,
  heatmap,
  heatmaps,
  tokens,
  bars,
  lines,
  scatter,
  table,
  graph,
]);
export type Figure = z.infer<typeof figureSchema>;

export type FigureOf<Kind extends Figure["kind"]> = Extract<Figure, { kind: Kind }>;
