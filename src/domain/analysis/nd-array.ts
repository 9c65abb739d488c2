/** A float32 array with a shape, in row-major order. */
export interface NdArray {
  readonly data: Float32Array;
  readonly dims: readonly number[];
}

export type Matrix = NdArray;

export function zeros(...dims: number[]): NdArray {
  return { data: new Float32Array(dims.reduce((product, size) => product * size, 1)), dims };
}

/** A view of one slice along the first axis. A negative index counts from the end. */
export function sliceOf({ data, dims }: NdArray, index: number): NdArray {
  const [count = 1, ...rest] = dims;
  const size = data.length / count;
  const start = (index < 0 ? index + count : index) * size;
  return { data: data.subarray(start, start + size), dims: rest };
}

export function vectorOf(data: Float32Array): NdArray {
  return { data, dims: [data.length] };
}

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += (a[i] as number) * (b[i] as number);
  return sum;
}

/** Computes a bᵀ: `a` [m, width] and `b` [n, width] give [m, n]. */
export type MatrixMultiply = (a: Matrix, b: Matrix) => Promise<Matrix>;

/** target += scale * source */
export function addScaled(target: Float32Array, source: Float32Array, scale: number): void {
  for (let i = 0; i < target.length; i++) target[i] = (target[i] as number) + scale * (source[i] as number);
}

/** The indices of the `count` largest values above zero, in rising order of index. */
export function largest(values: Float32Array, count: number): number[] {
  // `best` is kept sorted by descending value. Few values beat its last entry, so insertions are rare.
  const best: number[] = [];
  let floor = 0;
  for (let index = 0; index < values.length; index++) {
    const value = values[index] as number;
    if (!(value > floor)) continue;
    let at = Math.min(best.length, count - 1);
    for (; at > 0 && (values[best[at - 1] as number] as number) < value; at--) best[at] = best[at - 1] as number;
    best[at] = index;
    if (best.length === count) floor = values[best[count - 1] as number] as number;
  }
  return best.sort((a, b) => a - b);
}

/** Returns a view of `count` rows of a matrix from `start` on, or of all the remaining rows. */
export function rowsFrom(
  { data, dims: [, width = 0] }: Matrix,
  start: number,
  count = Number.POSITIVE_INFINITY,
): Matrix {
  const part = data.subarray(start * width, (start + count) * width);
  return { data: part, dims: [part.length / width, width] };
}

export function stackRows(parts: readonly Matrix[]): Matrix {
  const whole = zeros(
    parts.reduce((sum, { dims: [rows = 0] }) => sum + rows, 0),
    parts[0]?.dims[1] ?? 0,
  );
  let at = 0;
  for (const { data } of parts) {
    whole.data.set(data, at);
    at += data.length;
  }
  return whole;
}

export function pickRows(matrix: Matrix, rows: readonly number[]): Matrix {
  const some = zeros(rows.length, matrix.dims[1] ?? 0);
  for (const [to, from] of rows.entries()) sliceOf(some, to).data.set(sliceOf(matrix, from).data);
  return some;
}

export function transposed({ data, dims }: Matrix, target: Float32Array = new Float32Array(data.length)): Matrix {
  const [rows, columns] = dims as [number, number];
  // The transpose works on 16 rows at a time, so that the writes of one column fill whole cache lines.
  for (let band = 0; band < rows; band += 16) {
    const end = Math.min(band + 16, rows);
    for (let column = 0; column < columns; column++) {
      for (let row = band; row < end; row++) target[column * rows + row] = data[row * columns + column] as number;
    }
  }
  return { data: target, dims: [columns, rows] };
}
