// Calendar periods. A day is a number of days since 1970-01-01, in UTC.

const MILLISECONDS_PER_DAY = 1000 * SECONDS_PER_DAY;
const PERIOD_UNITS = {
  day: { days: 1 },
  week: { days: 7 },
  month: { months: 1 },
  quarter: { months: 3 },
  year: { months: 12 },
  decade: { months: 120 },
  century: { months: 1200 },
};
const DEFAULT_MAX_PERIODS = 48;
// By default, periods with fewer documents on average are lengthened, while DEFAULT_MIN_PERIODS remain.
const MIN_MEAN_PERIOD_SIZE = 30;
const DEFAULT_MIN_PERIODS = 5;
const MAX_PERIODS = 160;
const MONDAY_OFFSET = 3; // Day 0 is a Thursday.

const convertDayToDate = (day) => new Date(day * MILLISECONDS_PER_DAY);
const formatDay = (day) => convertDayToDate(day).toISOString().slice(0, 10);
const parseDay = (text) => (/^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) / MILLISECONDS_PER_DAY : NaN);
const dateFormat = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });

function formatDayRange(first, last) {
  return dateFormat.formatRange(convertDayToDate(first), convertDayToDate(last));
}

/** Return the first and last day of `rows`, or null if none has a date. */
function findDayRange(rows) {
  let [first, last] = [Infinity, -Infinity];
  for (const row of rowDays ? rows : []) {
    if (rowDays[row] < first) first = rowDays[row];
    if (rowDays[row] > last) last = rowDays[row];
  }
  return first <= last ? [first, last] : null;
}

function getPeriodOrdinal(unit, day) {
  const { days, months } = PERIOD_UNITS[unit];
  if (days) return Math.floor((day + MONDAY_OFFSET) / days);
  const date = convertDayToDate(day);
  return Math.floor((12 * date.getUTCFullYear() + date.getUTCMonth()) / months);
}

function getPeriodStart(unit, ordinal) {
  const { days, months } = PERIOD_UNITS[unit];
  return days
    ? ordinal * days - MONDAY_OFFSET
    : new Date(0).setUTCFullYear(0, ordinal * months) / MILLISECONDS_PER_DAY;
}

function formatPeriodName(unit, firstDay) {
  const text = formatDay(firstDay);
  const year = text.slice(0, 4);
  const quarter = Math.ceil(text.slice(5, 7) / 3);
  const names = {
    month: text.slice(0, 7),
    quarter: `${year} Q${quarter}`,
    year,
    decade: `${year}s`,
    century: `${year}s`,
  };
  return names[unit] ?? text;
}

/**
 * Return every period from the first to the last date of `rows`, or null without dates. The unit is
 * `requestedUnit` if that gives at most MAX_PERIODS, and otherwise the shortest that fits a chart.
 */
function buildPeriods(rows, requestedUnit = null) {
  const range = findDayRange(rows);
  if (!range) return null;
  const countPeriods = (unit) => getPeriodOrdinal(unit, range[1]) - getPeriodOrdinal(unit, range[0]) + 1;
  const units = Object.keys(PERIOD_UNITS);
  const isSuitable = (unit, index) =>
    countPeriods(unit) <= DEFAULT_MAX_PERIODS &&
    (rows.length / countPeriods(unit) >= MIN_MEAN_PERIOD_SIZE ||
      countPeriods(units[index + 1] ?? unit) < DEFAULT_MIN_PERIODS);
  const unit =
    units.find((unit) => unit === requestedUnit && countPeriods(unit) <= MAX_PERIODS) ??
    units.find(isSuitable) ??
    "century";
  const firstOrdinal = getPeriodOrdinal(unit, range[0]);
  const starts = Array.from({ length: countPeriods(unit) + 1 }, (_, index) =>
    getPeriodStart(unit, firstOrdinal + index),
  );
  const indexByDay = new Int16Array(starts.at(-1) - starts[0]);
  starts.forEach((start, index) => indexByDay.fill(index, start - starts[0], starts[index + 1] - starts[0]));
  return {
    unit,
    names: starts.slice(0, -1).map((start) => formatPeriodName(unit, start)),
    selections: starts
      .slice(1)
      .map((end, index) => ({ period: `${formatDay(starts[index])}_${formatDay(end - 1)}` })),
    getIndex: (row) => indexByDay[rowDays[row] - starts[0]] ?? -1,
  };
}
