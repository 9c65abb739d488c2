/** A matrix whose entry (row, column) is `data[row * rowStep + column * columnStep]`, so a transpose costs nothing. */
export interface StridedMatrix {
  readonly data: Float32Array;
  readonly rowStep: number;
  readonly columnStep: number;
}

export function rowMajor(data: Float32Array, columns: number): StridedMatrix {
  return { data, rowStep: columns, columnStep: 1 };
}

/** The transpose of `rowMajor(data, columns)`. */
export function columnMajor(data: Float32Array, columns: number): StridedMatrix {
  return { data, rowStep: 1, columnStep: columns };
}

/**
 * target [rows, columns] += a [rows, depth] × b [depth, columns]. Training spends most of its time here, so four rows
 * and four columns are summed at once, which reads each number a quarter as often.
 */
export function addProduct(
  target: Float32Array,
  a: StridedMatrix,
  b: StridedMatrix,
  depth: number,
  columns: number,
): void {
  const rows = target.length / columns;
  const { data: left, rowStep: leftRow, columnStep: leftDepth } = a;
  const { data: right, rowStep: rightDepth, columnStep: rightColumn } = b;
  const add = (at: number, s0: number, s1: number, s2: number, s3: number): void => {
    target[at] = (target[at] as number) + s0;
    target[at + 1] = (target[at + 1] as number) + s1;
    target[at + 2] = (target[at + 2] as number) + s2;
    target[at + 3] = (target[at + 3] as number) + s3;
  };
  const blockRows = rows - (rows % 4);
  const blockColumns = columns - (columns % 4);
  for (let column = 0; column < blockColumns; column += 4) {
    for (let row = 0; row < blockRows; row += 4) {
      // biome-ignore format: the sums are laid out as the block is.
      let s00 = 0, s01 = 0, s02 = 0, s03 = 0,
          s10 = 0, s11 = 0, s12 = 0, s13 = 0,
          s20 = 0, s21 = 0, s22 = 0, s23 = 0,
          s30 = 0, s31 = 0, s32 = 0, s33 = 0;
      let i = (row * leftRow) | 0;
      let j = (column * rightColumn) | 0;
      // biome-ignore format: the sums are laid out as the block is.
      for (let k = 0; k < depth; k++, i = (i + leftDepth) | 0, j = (j + rightDepth) | 0) {
        const b0 = right[j] as number;
        const b1 = right[(j + rightColumn) | 0] as number;
        const b2 = right[(j + rightColumn + rightColumn) | 0] as number;
        const b3 = right[(j + rightColumn + rightColumn + rightColumn) | 0] as number;
        let x = left[i] as number;
        s00 += x * b0; s01 += x * b1; s02 += x * b2; s03 += x * b3;
        x = left[(i + leftRow) | 0] as number;
        s10 += x * b0; s11 += x * b1; s12 += x * b2; s13 += x * b3;
        x = left[(i + leftRow + leftRow) | 0] as number;
        s20 += x * b0; s21 += x * b1; s22 += x * b2; s23 += x * b3;
        x = left[(i + leftRow + leftRow + leftRow) | 0] as number;
        s30 += x * b0; s31 += x * b1; s32 += x * b2; s33 += x * b3;
      }
      add(row * columns + column, s00, s01, s02, s03);
      add((row + 1) * columns + column, s10, s11, s12, s13);
      add((row + 2) * columns + column, s20, s21, s22, s23);
      add((row + 3) * columns + column, s30, s31, s32, s33);
    }
    for (let row = blockRows; row < rows; row++) {
      // biome-ignore format: the sums are laid out as the block is.
      let s0 = 0, s1 = 0, s2 = 0, s3 = 0;
      let i = (row * leftRow) | 0;
      let j = (column * rightColumn) | 0;
      for (let k = 0; k < depth; k++, i = (i + leftDepth) | 0, j = (j + rightDepth) | 0) {
        const x = left[i] as number;
        s0 += x * (right[j] as number);
        s1 += x * (right[(j + rightColumn) | 0] as number);
        s2 += x * (right[(j + rightColumn + rightColumn) | 0] as number);
        s3 += x * (right[(j + rightColumn + rightColumn + rightColumn) | 0] as number);
      }
      add(row * columns + column, s0, s1, s2, s3);
    }
  }
  for (let column = blockColumns; column < columns; column++) {
    for (let row = 0; row < rows; row++) {
      let sum = target[row * columns + column] as number;
      for (let k = 0; k < depth; k++)
        sum +=
          (left[row * leftRow + k * leftDepth] as number) * (right[k * rightDepth + column * rightColumn] as number);
      target[row * columns + column] = sum;
    }
  }
}
