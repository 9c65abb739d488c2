type Fraction = readonly [top: bigint, bottom: bigint];

/** A complex number. A rational value is also held as an exact fraction, so that 2^100 + 1 differs from 2^100. */
export interface ComplexNumber {
  readonly re: number;
  readonly im: number;
  readonly exact?: Fraction;
}

/** The relative tolerance: far above floating-point error, but too tight for a rounded decimal to pass as exact. */
const TOLERANCE = 1e-12;
const MAX_EXACT_BITS = 100_000;
const MAX_FACTORIAL = 5000;

export const real = (re: number): ComplexNumber => ({ re, im: 0 });
export const ratio = (top: bigint, bottom = 1n): ComplexNumber =>
  bottom === 0n ? real(Number.NaN) : { re: Number(top) / Number(bottom), im: 0, exact: [top, bottom] };
const modulus = ({ re, im }: ComplexNumber): number => Math.hypot(re, im);

export function decimal(digits: string): ComplexNumber {
  const [whole = "", fraction = ""] = digits.split(".");
  return ratio(BigInt(whole + fraction), 10n ** BigInt(fraction.length));
}

export function add(a: ComplexNumber, b: ComplexNumber): ComplexNumber {
  if (a.exact && b.exact) return ratio(a.exact[0] * b.exact[1] + b.exact[0] * a.exact[1], a.exact[1] * b.exact[1]);
  const sum = { re: a.re + b.re, im: a.im + b.im };
  // Treat near-cancellation, as in √2·√2 - 2, as zero. No relative tolerance would match the remainder to zero.
  return modulus(sum) < TOLERANCE * modulus(a) ? real(0) : sum;
}

export function multiply(a: ComplexNumber, b: ComplexNumber): ComplexNumber {
  if (a.exact && b.exact) return ratio(a.exact[0] * b.exact[0], a.exact[1] * b.exact[1]);
  return { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re };
}

export function divide(a: ComplexNumber, b: ComplexNumber): ComplexNumber {
  if (b.exact) return multiply(a, ratio(b.exact[1], b.exact[0]));
  return multiply(a, { re: b.re / modulus(b) ** 2, im: -b.im / modulus(b) ** 2 });
}

export const negate = (a: ComplexNumber): ComplexNumber => multiply(ratio(-1n), a);
export const subtract = (a: ComplexNumber, b: ComplexNumber): ComplexNumber => add(a, negate(b));
export const absolute = (a: ComplexNumber): ComplexNumber => (a.im !== 0 ? real(modulus(a)) : a.re < 0 ? negate(a) : a);
/** The complex logarithm. Adding 0 turns -0 into 0, which keeps the negative reals on one side of the branch cut. */
export const log = (a: ComplexNumber): ComplexNumber => ({ re: Math.log(modulus(a)), im: Math.atan2(a.im + 0, a.re) });

export function power(base: ComplexNumber, exponent: ComplexNumber): ComplexNumber {
  if (base.exact && Number.isInteger(exponent.re) && exponent.im === 0) {
    const [top, bottom] = exponent.re < 0 ? [base.exact[1], base.exact[0]] : base.exact;
    const times = Math.abs(exponent.re);
    const bits = times * (top * bottom).toString(2).length;
    if (bits <= MAX_EXACT_BITS) return ratio(top ** BigInt(times), bottom ** BigInt(times));
  }
  if (modulus(base) === 0) return real(exponent.re > 0 ? 0 : Number.NaN);
  const { re, im } = multiply(exponent, log(base));
  // A result too small for a double is unknown, not zero.
  const length = Math.exp(re) || Number.NaN;
  return { re: length * Math.cos(im), im: length * Math.sin(im) };
}

/** The nth root. An odd root of a negative number is the real root, not the principal complex one. */
export function root(a: ComplexNumber, degree: ComplexNumber): ComplexNumber {
  if (a.im === 0 && a.re < 0 && degree.re % 2 === 1) return negate(root(negate(a), degree));
  return power(a, divide(ratio(1n), degree));
}

export function factorial({ re, im }: ComplexNumber): ComplexNumber {
  if (im !== 0 || !Number.isInteger(re) || re < 0 || re > MAX_FACTORIAL) return real(Number.NaN);
  let product = 1n;
  for (let factor = 2n; factor <= re; factor++) product *= factor;
  return ratio(product);
}

/** Whether two numbers are equal within the tolerance. False if either is NaN or infinite. */
export function same(a: ComplexNumber, b: ComplexNumber): boolean {
  if (a.exact && b.exact) return a.exact[0] * b.exact[1] === b.exact[0] * a.exact[1];
  return Number.isFinite(modulus(a)) && Math.hypot(a.re - b.re, a.im - b.im) <= TOLERANCE * modulus(a);
}
