// The Time and Segments views: each group's share of each period, or of each value of a column.

const MAX_TABLE_GROUPS = 40;
const MAX_TABLE_SEGMENTS = 20;
const MAX_PERIODS_WITH_NUMBERS = 16;

const segmentColumns = columns.filter((column) => column.isSegment);

/** Return the first segment column that most documents fill, preferring one with few values. */
function findDefaultSegmentColumn() {
  const isMostlyFilled = (column) => column.codes.filter(Boolean).length > rowCount / 2;
  const filled = segmentColumns.filter(isMostlyFilled);
  return filled.find((column) => !column.binNames) ?? filled[0] ?? segmentColumns[0];
}

/** Return the level chosen in `view`, its largest groups, and a sentence that says if others are omitted. */
function selectTableGroups(view) {
  const level = queryOne(`#${view}-view [data-parameter="level"]`).value;
  const groups = sortBySize(groupsByLevel[level]);
  const limitNote =
    groups.length > MAX_TABLE_GROUPS &&
    ` The ${MAX_TABLE_GROUPS} largest of ${formatCount(groups.length, level)} are shown.`;
  return { level, groups: groups.slice(0, MAX_TABLE_GROUPS), limitNote };
}

function renderTimeView() {
  const { countedRows } = getScope();
  const requestedUnit = address.get("unit");
  const periods = buildPeriods(countedRows, requestedUnit);
  const undatedCount = countDocuments(countedRows.filter((row) => Number.isNaN(rowDays[row])));
  const undatedNote =
    undatedCount &&
    createNote(
      createSelectionLink(
        { period: "none" },
        `Not shown: ${formatCount(undatedCount, "document")} without a date.`,
      ),
    );
  if (!periods)
    return setChildren("#time-charts", createNote("No dated document passes the filters."), undatedNote);
  const { level, groups, limitNote } = selectTableGroups("time");
  const totals = countByIndex(countedRows, periods.names.length, periods.getIndex);
  const tableColumns = periods.names.map((name, index) => ({
    name,
    index,
    total: totals[index],
    selection: periods.selections[index],
  }));
  setChildren(
    "#time-charts",
    createElement("h3", {}, `Documents by ${periods.unit}`),
    requestedUnit &&
      requestedUnit !== periods.unit &&
      createNote(`The dates span too many periods to show by ${requestedUnit}. Filter by date first.`),
    createNote("The first and last periods may be incomplete."),
    undatedNote,
    createPeriodBars(countedRows, periods, buildSelectionHref, Math.floor(Math.min(innerWidth, 1200) / 100)),
    createElement("h3", {}, `Share of each ${periods.unit}`),
    createNote("Each cell opens its documents.", limitNote),
    createShareTable(
      groups,
      tableColumns,
      crossTabulate(countedRows, level, periods),
      tableColumns.length > MAX_PERIODS_WITH_NUMBERS,
    ),
  );
}

function renderSegmentsView() {
  const { countedRows } = getScope();
  const column = findColumn(queryOne('[data-parameter="column"]').value);
  const segments = getSegments(column);
  const totals = countByIndex(countedRows, segments.names.length, segments.getIndex);
  const indices = [...segments.names.keys()].filter((index) => totals[index]);
  if (!indices.length) return setChildren("#segment-table", createNote("No document passes the filters."));
  if (column.kind === "category") indices.sort((a, b) => totals[b] - totals[a]);
  const shownIndices = column.binNames ? indices : indices.slice(0, MAX_TABLE_SEGMENTS);
  // The blank value comes last.
  shownIndices.sort((a, b) => !segments.names[a] - !segments.names[b]);
  const tableColumns = shownIndices.map((index) => {
    const name = segments.names[index];
    return {
      name: formatValue(name),
      index,
      total: totals[index],
      selection: { column: column.name, segment: name },
    };
  });
  const { level, groups, limitNote } = selectTableGroups("segments");
  // Only the shown values are tabulated, since a column can have thousands.
  const positions = new Int16Array(totals.length).fill(-1);
  tableColumns.forEach((tableColumn, position) => {
    positions[tableColumn.index] = position;
    tableColumn.index = position;
  });
  const counts = crossTabulate(countedRows, level, {
    names: tableColumns,
    getIndex: (row) => positions[segments.getIndex(row)],
  });
  setChildren(
    "#segment-table",
    createNote(
      "The share of each value's documents. Each cell opens them.",
      limitNote,
      shownIndices.length < indices.length &&
        ` The ${shownIndices.length} most frequent of ${formatCount(indices.length, "value")} are shown: filter by this column for others.`,
    ),
    createShareTable(groups, tableColumns, counts),
  );
}
