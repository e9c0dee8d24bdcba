// The rows that the address's filters keep, the rows that its selection opens, and counts of rows.

const POLARITIES = { praise: 1, complaint: -1 };
const formatValue = (value) => value || "(blank)";

/** Return the filter of one address key as { keys, text, test }; `error` is set if it cannot apply. */
function parseFilter(key, values) {
  const [value] = values;
  const rejectFilter = (text, error) => ({ key, text, error, test: () => false });
  if (key === "from" || key === "to") {
    const day = parseDay(value);
    if (!rowDays) return rejectFilter(`${key} ${value}`, "The documents have no dates.");
    if (Number.isNaN(day))
      return rejectFilter(`${key} ${value}`, `“${value}” is not a date of the form 2024-12-31.`);
    const test = key === "from" ? (row) => rowDays[row] >= day : (row) => rowDays[row] <= day;
    return { key, text: `${key === "from" ? "From" : "To"} ${formatDayRange(day, day)}`, test };
  }
  const [, operator, name] = key.match(/^(\w+)\.(.*)$/s);
  const symbol = { is: ":", has: " contains", min: " ≥", max: " ≤" }[operator];
  const text = `${name}${symbol} ${values.map(formatValue).join(", ")}`;
  const column = findColumn(name);
  if (!column) return rejectFilter(text, `This report has no column “${name}”.`);
  const toComparable = (cell) => (column.kind === "date" ? cell.slice(0, value.length) : Number(cell));
  const foldedValue = foldText(value);
  const testCell = {
    is: (cell) => values.includes(cell),
    has: (cell) => foldText(cell).includes(foldedValue),
    min: (cell) => cell !== "" && toComparable(cell) >= toComparable(value),
    max: (cell) => cell !== "" && toComparable(cell) <= toComparable(value),
  }[operator];
  if (column.cells) return { key, text, test: (row) => row < texts.length && testCell(column.cells[row]) };
  const isKept = column.values.map(testCell);
  return { key, text, test: (row) => isKept[column.codes[row]] };
}

const applyFilters = memoizeLast((query) => {
  const parameters = new URLSearchParams(query);
  const filters = [...new Set(parameters.keys())].map((key) => parseFilter(key, parameters.getAll(key)));
  const rows = filters.reduce((kept, { test }) => kept.filter(test), allRows);
  const countedRows = rows.filter((row) => rowGroups.topic[row] >= 0);
  const sizes = Object.fromEntries(LEVELS.map((level) => [level, countByGroup(countedRows, level)]));
  return { filters, rows, countedRows, sizes, total: computeSum(sizes.topic) };
});

/**
 * Return the documents under the current filters: all `rows`, the `countedRows` that belong to a topic,
 * their `total`, and the `sizes` of the groups of each level.
 */
const getScope = () => applyFilters(serializeAddress((key) => FILTER_KEY_PATTERN.test(key)));
const getGroupSize = (group) => getScope().sizes[group.level][group.index];

const countDocuments = (rows) => rows.reduce((total, row) => total + rowWeights[row], 0);

/** Return document counts by `getIndex(row)`, skipping negative indices. */
function countByIndex(rows, length, getIndex) {
  const counts = new Float64Array(length);
  for (const row of rows) {
    const index = getIndex(row);
    if (index >= 0) counts[index] += rowWeights[row];
  }
  return counts;
}

function countByGroup(rows, level) {
  const groupIndices = rowGroups[level];
  return countByIndex(rows, groupsByLevel[level].length, (row) => groupIndices[row]);
}

/** Return, for each group of `level`, its document counts by the `names` of periods or segments. */
function crossTabulate(rows, level, { names, getIndex }) {
  const [groups, groupIndices, width] = [groupsByLevel[level], rowGroups[level], names.length];
  const counts = countByIndex(rows, groups.length * width, (row) => {
    const index = getIndex(row);
    return index < 0 || groupIndices[row] < 0 ? -1 : groupIndices[row] * width + index;
  });
  return groups.map((group) => counts.subarray(group.index * width, (group.index + 1) * width));
}

/** Return the mentions in `row` with `sentiment` ("praise", "complaint" or "any") of `topic`, or of any topic. */
function selectMentions(row, sentiment, topic) {
  return (mentionsByRow.get(row) ?? []).filter(
    (mention) =>
      (!topic || mention.topic === topic.index) &&
      (sentiment === "any" || mention.polarity === POLARITIES[sentiment]),
  );
}

/** Ray casting. `polygon` is [x0, y0, x1, y1, ...]. */
function isInsidePolygon(x, y, polygon) {
  let isInside = false;
  for (let end = 0, start = polygon.length - 2; end < polygon.length - 1; start = end, end += 2) {
    const [startX, startY, endX, endY] = [polygon[start], polygon[start + 1], polygon[end], polygon[end + 1]];
    const crossesRay =
      startY > y !== endY > y && x < startX + ((endX - startX) * (y - startY)) / (endY - startY);
    if (crossesRay) isInside = !isInside;
  }
  return isInside;
}

// For each selection key other than a level: value -> { title, test }, or null if the value is unknown.
const SELECTORS = {
  alert(id) {
    const index = report.alerts.findIndex((alert) => alert.id === id);
    const rows = new Set(rowData.alerts[index]);
    return index < 0
      ? null
      : { title: report.alerts[index].label, alert: report.alerts[index], test: (row) => rows.has(row) };
  },
  period(range) {
    if (!rowDays) return null;
    if (range === "none") return { title: "No date", test: (row) => Number.isNaN(rowDays[row]) };
    const [first, last] = range.split("_").map(parseDay);
    if (!(first <= last)) return null;
    return {
      title: formatDayRange(first, last),
      test: (row) => rowDays[row] >= first && rowDays[row] <= last,
    };
  },
  segment(name) {
    const column = findColumn(address.get("column"));
    if (!column?.values) return null;
    const { names, getIndex } = getSegments(column);
    return { title: `${column.name}: ${formatValue(name)}`, test: (row) => names[getIndex(row)] === name };
  },
  sentiment(sentiment, group) {
    const titles = { praise: "Praise", complaint: "Complaints", any: "All mentions" };
    if (!Object.hasOwn(titles, sentiment)) return null;
    return { title: titles[sentiment], test: (row) => selectMentions(row, sentiment, group).length > 0 };
  },
  lasso(coordinates) {
    const polygon = coordinates.split("_").map(Number);
    return {
      title: "Map selection",
      test: (row) => isInsidePolygon(rowData.x[row], rowData.y[row], polygon),
    };
  },
  document(id) {
    return documentIds.includes(id)
      ? { title: `Document ${id}`, test: (row) => documentIds[row] === id }
      : null;
  },
  documents(kind, group) {
    if (kind !== "outliers")
      return { title: kind === "all" ? "All documents" : "Documents", test: () => true };
    const test = (row) => rowGroups.topic[row] < 0 && (!group || rowData.topic[row] === group.index);
    return { title: "Documents that fit no topic", test };
  },
};

/**
 * Resolve the address's selection under its filters, to { group, alert, titles, rows }. If it names something
 * that the report lacks, return { missing: [key, value] }.
 */
function resolveSelection() {
  const level = LEVELS.findLast((level) => address.has(level));
  const group = level && findGroup(level, address.get(level));
  if (level && !group) return { missing: [level, address.get(level)] };
  const conditions = [];
  for (const [key, buildCondition] of Object.entries(SELECTORS)) {
    if (!address.has(key)) continue;
    const condition = buildCondition(address.get(key), group);
    if (!condition) return { missing: [key, address.get(key)] };
    conditions.push(condition);
  }
  // These selections are not defined by a document's main topic, so they include outliers.
  const includesOutliers =
    ["alert", "sentiment", "document"].some((key) => address.has(key)) ||
    ["all", "outliers"].includes(address.get("documents"));
  let rows = includesOutliers ? getScope().rows : getScope().countedRows;
  if (group && !includesOutliers) rows = rows.filter((row) => rowGroups[level][row] === group.index);
  rows = conditions.reduce((kept, { test }) => kept.filter(test), rows);
  const alert = conditions.find((condition) => condition.alert)?.alert;
  return { group, alert, titles: conditions.map((condition) => condition.title), rows };
}
