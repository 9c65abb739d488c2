// Writes schedules.csv: `node make-rows.mjs > schedules.csv`. The seed is fixed, so the rows are always the same.
let state = 1;
const below = (count) => {
  state = (state * 48271) % 2147483647;
  return state % count;
};
const pick = (...choices) => choices[below(choices.length)];

const DAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const JOBS = ["back up the database", "send the report", "clear the cache", "rotate the logs", "sync the files"];

// Some hours are popular, as they are in real schedules.
function time() {
  const [hour, minute] = [pick(1 + below(23), pick(2, 6, 8, 9, 17, 18)), pick(0, 0, 0, 0, 0, 30, 30, 15, 45)];
  const minutes = String(minute).padStart(2, "0");
  const onTheClock = `${hour % 12 || 12}${minute ? `:${minutes}` : ""}${pick(" ", "")}${hour < 12 ? "am" : "pm"}`;
  return [`at ${pick(onTheClock, `${hour}:${minutes}`)}`, `${minute} ${hour}`];
}

function interval() {
  const [minutes, hours] = [pick(2, 3, 5, 10, 12, 15, 20, 30), pick(2, 3, 4, 6, 8, 12)];
  return pick([`every ${minutes} minutes`, `*/${minutes} *`], [`every ${hours} hours`, `0 */${hours}`]);
}

function days() {
  const [day, date] = [below(7), 1 + below(28)];
  const ordinal = date + (((date < 11 || date > 13) && ["th", "st", "nd", "rd"][date % 10]) || "th");
  return pick(
    [pick("every day", "daily"), "* * *"],
    [pick("on weekdays", "Monday to Friday"), "* * 1-5"],
    [pick("on weekends", "on Saturdays and Sundays"), "* * 0,6"],
    [pick(`every ${DAYS[day]}`, `on ${DAYS[day]}s`), `* * ${day}`],
    [pick(`each ${DAYS[day]}`, `weekly on ${DAYS[day]}`), `* * ${day}`],
    [pick(`on the ${ordinal} of each month`, `monthly on the ${ordinal}`), `${date} * *`],
  );
}

const rows = new Map();
while (rows.size < 600) {
  const [[when, clock], [which, calendar], job] = [pick(time, time, time, interval)(), days(), pick(...JOBS)];
  const request = pick(`${job} ${when} ${which}`, `${job} ${which} ${when}`, `${which}, ${job} ${when}`);
  rows.set(request[0].toUpperCase() + request.slice(1), `${clock} ${calendar}`);
}
const cell = (text) => (text.includes(",") ? `"${text}"` : text);
console.log(["request,cron", ...Array.from(rows, ([request, cron]) => `${cell(request)},${cell(cron)}`)].join("\n"));
