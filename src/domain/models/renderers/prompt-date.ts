const MONTHS = "January February March April May June July August September October November December".split(" ");

/** The local date, as YYYY-MM-DD. */
export function today(now = new Date()): string {
  return [now.getFullYear(), now.getMonth() + 1, now.getDate()].map((part) => String(part).padStart(2, "0")).join("-");
}

/** Python's `strftime` for midnight at the start of `date`. Month names are English in every locale. */
export function strftime(date: string, format: string): string {
  const [year = "", month = "", day = ""] = date.split("-");
  const name = MONTHS[Number(month) - 1] ?? "";
  const fields: Record<string, string> = { Y: year, m: month, d: day, B: name, b: name.slice(0, 3), "%": "%" };
  return format.replace(/%([YmdBb%HMS])/g, (_, field: string) => fields[field] ?? "00");
}
