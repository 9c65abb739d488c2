/** Inputs for the fuzzer. Each follows from a seed and its number alone, so that any one can be made again. */

type Draw = (bound: number) => number;

/** What parsers trip over, whatever they read. */
const HAZARDS = [
  ...` \n\r\t\0"'\\/,;:.-_*#$%&=<>@^\`|[]{}()09a`,
  ...["\r\n", '\\"', '""', "\uFEFF", "é", "\u0301", "😀", "\u2028", "1e999", "-0", "__proto__", "constructor"],
].map((text) => Buffer.from(text));
const EXTREMES = ["00", "7f", "80", "ff", "ffffff7f", "ffffffff07", "feffffff0f", "ffffffffffffffff"].map((hex) =>
  Buffer.from(hex, "hex"),
);
const BRACKETS = [
  ["[", "]"],
  ['{"a":', "}"],
  ["(", ")"],
  ["{", "}"],
];

/** Mulberry32. */
function drawsFrom(seed: number): Draw {
  let state = seed;
  return (bound) => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return Math.floor((((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32) * bound);
  };
}

const pick = <T>(items: readonly T[], draw: Draw): T => items[draw(items.length)];
const repeat = (unit: Buffer, size: number) => Buffer.alloc(unit.length && size - (size % unit.length), unit);

/** A stretch of one to six words or marks, as a start and an end. */
function stretch(bytes: Buffer, draw: Draw): [number, number] {
  const starts = Array.from(bytes.toString("latin1").matchAll(/\w+|[\xc0-\xff][\x80-\xbf]*|./gs), ({ index }) => index);
  const first = draw(starts.length);
  return [starts[first] ?? 0, starts[first + 1 + draw(1 + draw(6))] ?? bytes.length];
}

function mutate(bytes: Buffer, samples: readonly Buffer[], draw: Draw): Buffer {
  const [start, end] = stretch(bytes, draw);
  const replace = (piece: Buffer, to = end) => Buffer.concat([bytes.subarray(0, start), piece, bytes.subarray(to)]);
  const overwrite = (piece: Buffer) => replace(piece, start + piece.length);
  const other = pick(samples, draw);
  const edits = [
    () => bytes.subarray(0, start),
    () => replace(Buffer.alloc(0)),
    () => replace(pick(HAZARDS, draw)),
    () => replace(pick(HAZARDS, draw), start),
    () => replace(other.subarray(...stretch(other, draw)), start),
    () => overwrite(Buffer.of(draw(256))),
    () => overwrite(pick(EXTREMES, draw)),
  ];
  return pick(edits, draw)();
}

/** A valid input with up to four edits, or now and then noise. */
export function shortInput(samples: readonly Buffer[], seed: number): Buffer {
  const draw = drawsFrom(seed);
  if (draw(8) === 0) {
    const noise = pick([() => Buffer.of(draw(256)), () => pick(HAZARDS, draw)], draw);
    return Buffer.concat(Array.from({ length: draw(64) }, noise));
  }
  let bytes = pick(samples, draw);
  for (let edits = draw(1 + draw(4)); edits >= 0; edits--) bytes = mutate(bytes, samples, draw);
  return bytes;
}

/** A valid input with something in it repeated or nested to about `size` bytes. Backtracking needs a bad ending. */
export function longInput(samples: readonly Buffer[], seed: number, size: number): Buffer {
  const draw = drawsFrom(seed);
  const bytes = pick(samples, draw);
  const [start, end] = stretch(bytes, draw);
  const own = () => repeat(bytes.subarray(start, end), size);
  const hazard = () => repeat(pick(HAZARDS, draw), size);
  const blank = () => repeat(Buffer.from(pick([" ", "\n"], draw)), size);
  const nested = () => {
    const [open, close] = pick(BRACKETS, draw);
    const depth = size / (open.length + close.length);
    return Buffer.concat([open.repeat(depth), bytes.subarray(start, end), close.repeat(depth)].map(Buffer.from));
  };
  const middle = pick([own, own, own, hazard, blank, nested, nested], draw)();
  const ending = pick([bytes.subarray(end), bytes.subarray(end), Buffer.from("x"), Buffer.alloc(0)], draw);
  return Buffer.concat([bytes.subarray(0, start), middle, ending]);
}
