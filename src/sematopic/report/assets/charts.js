// Links to groups, and the HTML charts that follow the filters. Every bar and cell links to its documents.

// Columns with fewer documents are not colored, and do not set the color scale.
const MIN_COLORED_SIZE = 20;
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

const selectGroup = (group) => ({ [group.level]: group.id });

function createGroupLink(group, selection = {}) {
  const href = buildSelectionHref({ ...selectGroup(group), ...selection });
  const style = group.color && `--color:${group.color}`;
  const label = selection.sentiment ? getNeutralLabel(group) : getLabel(group);
  return createElement(`a.group.${group.level}`, { href, style }, createElement("bdi", {}, label));
}

function createGroupTags(group) {
  // Trends are tested on the whole corpus.
  const direction = !getScope().filters.length && group.trend?.direction;
  return [
    group.event && group.event !== "stable" && createTag(group.event, "accent"),
    direction && direction !== "stable" && createTag(direction, "accent", describeTrend(group.trend)),
    group.isFragile && createTag("fragile", "warning", "This topic may not recur in another fit"),
    group.isModelWritten && createTag("model-written", "plain", "A language model wrote this label"),
    describePendingMerge(group) && createTag(describePendingMerge(group), "warning"),
  ];
}

function describeTrend({ shareBefore, shareAfter, recentFrom }) {
  const day = parseDay(recentFrom);
  return `${formatShare(shareBefore)} of documents before ${formatDayRange(day, day)}, ${formatShare(shareAfter)} since`;
}

/** A line of `counts / totals`, shrunk towards the overall share so that small periods make no spikes. */
function createSparkline(counts, totals) {
  const overallShare = computeSum(counts) / computeSum(totals) || 1e-9;
  const priorSize = Math.max(computeSum(totals) / totals.length / 10, 5);
  const shares = Array.from(
    counts,
    (count, index) => (count + priorSize * overallShare) / (totals[index] + priorSize),
  );
  const top = Math.max(computeMax(shares), 2 * overallShare);
  const points = shares.map(
    (share, index) => `${1 + (98 * index) / (shares.length - 1)},${22 - (20 * share) / top}`,
  );
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS(SVG_NAMESPACE, tag));
  svg.setAttribute("viewBox", "0 0 100 24");
  svg.setAttribute("aria-hidden", "true");
  line.setAttribute("points", points.join(" "));
  svg.append(line);
  return svg;
}

/** Return a function that creates the row of a group: label, description, share over time and size. */
function createGroupRowFactory() {
  const { countedRows, total, sizes } = getScope();
  const periods = buildPeriods(countedRows);
  const hasTrend = periods?.names.length > 1;
  const totals = hasTrend && countByIndex(countedRows, periods.names.length, periods.getIndex);
  const countsByLevel = {};
  const maxSize = computeMax(sizes.topic);
  return (group, leadingControl = null) => {
    const size = getGroupSize(group);
    const counts =
      hasTrend &&
      (countsByLevel[group.level] ??= crossTabulate(countedRows, group.level, periods))[group.index];
    return createElement(
      `div.group-row.${group.level}`,
      { style: group.color && `--color:${group.color}` },
      leadingControl,
      createElement(
        "div.group-name",
        {},
        createGroupLink(group),
        createGroupTags(group),
        createElement(
          "p.description",
          { dir: "auto" },
          group.description || group.terms.slice(0, 8).join(", "),
        ),
      ),
      hasTrend &&
        createElement(
          "div.sparkline",
          { title: `Share by ${periods.unit}` },
          createSparkline(counts, totals),
        ),
      createElement(
        "a.size",
        { href: buildSelectionHref(selectGroup(group)), tabindex: -1 },
        createElement("b", {}, formatInteger(size)),
        createElement("small", {}, formatShare(size, total)),
        group.level !== "cluster" && createElement("i.meter", { style: `width:${(100 * size) / maxSize}%` }),
      ),
    );
  };
}

/** A bar per period. `buildLink` maps a period's selection to an address. */
function createPeriodBars(rows, periods, buildLink, maxTickCount) {
  const counts = countByIndex(rows, periods.names.length, periods.getIndex);
  const maxCount = computeMax(counts);
  const bars = periods.names.map((name, index) => {
    const title = `${name}: ${formatCount(counts[index], "document")}`;
    const href = counts[index] > 0 && buildLink(periods.selections[index]);
    const fill =
      counts[index] > 0 && createElement("i", { style: `height:${(100 * counts[index]) / maxCount}%` });
    return createElement("a", { href, title, "aria-label": href && title }, fill);
  });
  const tickStep = Math.ceil(periods.names.length / maxTickCount);
  const tickNames = periods.names.filter(
    (_, index) => index % tickStep === 0 && counts.length - index >= 0.8 * tickStep,
  );
  const chart = createElement(
    "div.bar-chart",
    {},
    createElement("small.maximum", {}, formatInteger(maxCount)),
    createElement("div.bars", {}, bars),
    createElement(
      tickStep > 1 ? "div.ticks.sparse" : "div.ticks",
      { style: `--tick-width:${(100 * tickStep) / counts.length}%` },
      tickNames.map((name) => createElement("small", {}, name)),
    ),
  );
  return enableArrowKeys(chart);
}

/**
 * A table of each group's share of each column's documents. A column is { name, selection, total, index },
 * and counts[group.index][column.index] is a cell's document count. `isDense` omits the numbers.
 */
function createShareTable(groups, tableColumns, counts, isDense = false) {
  const getShare = (group, column) => (column.total ? counts[group.index][column.index] / column.total : 0);
  const coloredColumns = tableColumns.filter((column) => column.total >= MIN_COLORED_SIZE);
  const maxShare = computeMax(
    groups.flatMap((group) => coloredColumns.map((column) => getShare(group, column))),
  );
  const createHeader = (column) => {
    const name = createElement("bdi", {}, column.name);
    const content = [name, createElement("small", {}, formatInteger(column.total))];
    return createElement(
      "th",
      { scope: "col" },
      column.total ? createSelectionLink(column.selection, content) : name,
    );
  };
  // Building an address parses the current one, so each is built once per column and extended per row.
  const columnHrefs = tableColumns.map((column) => buildSelectionHref(column.selection));
  const createCell = (group, column, position) => {
    const count = counts[group.index][column.index];
    if (!count) return createElement("td");
    const isSmall = column.total < MIN_COLORED_SIZE;
    const share = formatShare(count, column.total);
    const title = `${getLabel(group)}, ${column.name}: ${formatInteger(count)} of ${formatCount(column.total, "document")} (${share})`;
    const link = createElement(
      "a",
      { href: `${columnHrefs[position]}&${group.level}=${group.id}`, title, "aria-label": title },
      isDense ? isSmall && "·" : share,
    );
    const style = !isSmall && `--intensity:${Math.round(100 * (getShare(group, column) / maxShare) ** 0.7)}%`;
    return createElement(isSmall ? "td.small-sample" : "td", { style }, link);
  };
  const rows = groups.map((group) =>
    createElement(
      "tr",
      {},
      createElement("th", { scope: "row" }, createGroupLink(group)),
      tableColumns.map((column, position) => createCell(group, column, position)),
    ),
  );
  const table = createElement(
    isDense ? "table.shares.dense" : "table.shares",
    {},
    createElement("thead", {}, createElement("tr", {}, createElement("td"), tableColumns.map(createHeader))),
    createElement("tbody", {}, rows),
  );
  const hasSmallColumn = tableColumns.some((column) => column.total > 0 && column.total < MIN_COLORED_SIZE);
  return [
    createElement("div.scroll", {}, enableArrowKeys(table)),
    createNote(
      maxShare > 0 && `The strongest color is ${formatShare(maxShare)}. `,
      hasSmallColumn && `Columns of fewer than ${MIN_COLORED_SIZE} documents are not colored.`,
    ),
  ];
}

/** Make the links of `container` one tab stop, between which the arrow keys move. */
function enableArrowKeys(container) {
  const links = queryAll("a[href]", container);
  links.forEach((link, index) => (link.tabIndex = index ? -1 : 0));
  container.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step || event.altKey) return;
    const getColumn = (link) => link.closest("td, th")?.cellIndex;
    const isVertical = event.key === "ArrowUp" || event.key === "ArrowDown";
    const candidates = links.filter((link) => !isVertical || getColumn(link) === getColumn(event.target));
    candidates[candidates.indexOf(event.target) + step]?.focus();
    event.preventDefault();
  });
  return container;
}
