/** The standard normal's 97.5th percentile. */
export const Z_95 = 1.959963984540054;

/** The 97.5th percentile of Student's t distribution, which is at most 12.71 and falls towards `Z_95`. */
export function student95(degreesOfFreedom: number): number {
  let [low, high] = [Z_95, 13];
  while (high - low > 1e-12) {
    const t = (low + high) / 2;
    const bothTails = betaCdf(degreesOfFreedom / (degreesOfFreedom + t * t), degreesOfFreedom / 2, 0.5);
    if (bothTails > 0.05) low = t;
    else high = t;
  }
  return high;
}

/** The regularised incomplete beta function, by Lentz's method on its continued fraction (DLMF 8.17.22). */
export function betaCdf(x: number, a: number, b: number): number {
  // The continued fraction converges quickly only below the mean, so larger values use symmetry.
  if (x > (a + 1) / (a + b + 2)) return 1 - betaCdf(1 - x, b, a);
  let [fraction, c, d] = [1, 1, 0];
  for (let step = 1, change = 0; Math.abs(change - 1) > 1e-15; step++) {
    const m = Math.floor(step / 2);
    const term = (x * (step % 2 === 0 ? m * (b - m) : -(a + m) * (a + b + m))) / ((a + step - 1) * (a + step));
    d = 1 / (1 + term * d);
    c = 1 + term / c;
    change = c * d;
    fraction *= change;
  }
  const logBeta = logGamma(a) + logGamma(b) - logGamma(a + b);
  return Math.exp(a * Math.log(x) + b * Math.log1p(-x) - logBeta) / (a * fraction);
}

/** ln Γ(x) by Stirling's series. Small arguments are shifted up until four terms reach double precision. */
function logGamma(x: number): number {
  if (x < 20) return logGamma(x + 1) - Math.log(x);
  const series = 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5) - 1 / (1680 * x ** 7);
  return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + series;
}
