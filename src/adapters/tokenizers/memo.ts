export interface MemoLimits {
  readonly entries: number;
  readonly longestText: number;
}

/** Caches a function of a text. A full cache is cleared, since frequent keys soon return and hits stay cheap. */
export function memoized<T>(compute: (text: string) => T, { entries, longestText }: MemoLimits): (text: string) => T {
  const answers = new Map<string, T>();
  return (text) => {
    if (text.length > longestText) return compute(text);
    let answer = answers.get(text);
    if (answer === undefined) {
      // V8 keeps a whole document alive for as long as any slice of it, so the key is a copy.
      const key = ` ${text}`.slice(1);
      answer = compute(key);
      if (answers.size >= entries) answers.clear();
      answers.set(key, answer);
    }
    return answer;
  };
}
