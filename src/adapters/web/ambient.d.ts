declare module "*.css";

declare module "*.csv" {
  const text: string;
  export default text;
}

declare module "*.yaml" {
  const text: string;
  export default text;
}

/**
 * Some domain modules that the page imports types from call this.
 * Loading Node's types would let the page use all of Node.
 */
declare function setImmediate(callback: (value?: never) => void): unknown;
