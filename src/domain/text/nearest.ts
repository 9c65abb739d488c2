/** The candidate that `word` most likely misspells, ignoring letter case, if any is close enough to suggest. */
function nearest(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let bound = Math.max(2, Math.floor(word.length / 3)) + 1;
  for (const candidate of candidates) {
    // The edit distance is at least the difference in length, so much longer or shorter candidates are skipped.
    if (Math.abs(candidate.length - word.length) >= bound) continue;
    const distance = editDistance(word.toLowerCase(), candidate.toLowerCase());
    if (distance < bound) [best, bound] = [candidate, distance];
  }
  return best;
}

/** A "Did you mean ...?" sentence with a leading space, or an empty string if no candidate is close. */
export function didYouMean(word: string, candidates: Iterable<string>): string {
  const match = nearest(word, candidates);
  return match === undefined ? "" : ` Did you mean "${match}"?`;
}

/** The Levenshtein distance, computed one table row at a time. */
function editDistance(a: string, b: string): number {
  let above = Array.from({ length: b.length }, (_, j) => j + 1);
  let distance = b.length;
  for (let i = 0; i < a.length; i++) {
    let diagonal = i;
    distance = i + 1;
    above = above.map((up, j) => {
      distance = Math.min(up + 1, distance + 1, diagonal + (a[i] === b[j] ? 0 : 1));
      diagonal = up;
      return distance;
    });
  }
  return distance;
}
