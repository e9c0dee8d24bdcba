// The reader: a dialog with the documents of the address's selection, and the details of its group.

const PAGE_SIZE = 20;
const MARKED_TERM_COUNT = 15;
const reader = queryOne("#reader");

function createMissingMessage([key, value]) {
  const former = report.formerGroups[key]?.[value];
  const successors = (former?.successors ?? []).map((id) => findGroup(key, id)).filter(Boolean);
  let message = `This report has no ${key} “${value}”. The link may be for another revision.`;
  if (former?.event === "hidden") message = `The ${key} ${value} is hidden.`;
  else if (former) {
    const outcome =
      former.event === "merged" ? "was merged" : former.event === "split" ? "was split" : "ended";
    message = `The ${key} ${value}, “${former.label}”, ${outcome} in revision ${former.revision}.`;
  }
  return [
    createElement("h2", { id: "reader-title" }, former ? `This ${key} is no longer shown` : "Not found"),
    createElement("p", {}, message),
    successors.length &&
      createElement(
        "p.links",
        {},
        "Its documents are now in ",
        successors.map((group) => createGroupLink(group)),
      ),
  ];
}

function createReaderHeader({ group, alert, titles, rows }) {
  const ancestors = [group?.parent?.parent, group?.parent].filter(
    (ancestor) => ancestor && !isRedundant(ancestor),
  );
  const { filters, total } = getScope();
  const [title, ...qualifiers] = [
    group && (address.has("sentiment") ? getNeutralLabel : getLabel)(group),
    ...titles,
  ].filter(Boolean);
  const count = countDocuments(rows);
  const isWholeGroup = group && !titles.length;
  return [
    group &&
      createElement(
        "p.eyebrow",
        {},
        ancestors.map((ancestor) => [createGroupLink(ancestor), " › "]),
        isWholeGroup
          ? `${group.level} ${group.id}`
          : createSelectionLink(selectGroup(group), `all of ${group.level} ${group.id}`),
      ),
    createElement(
      "h2",
      {},
      createElement("bdi", { id: "reader-title" }, title),
      isWholeGroup && createGroupTags(group),
    ),
    isWholeGroup && createElement("p.description", { dir: "auto" }, group.description),
    alert && createElement("p.description", {}, describeAlert(alert)),
    createElement(
      "div.reader-summary",
      {},
      createElement("b", { id: "reader-count" }, formatCount(count, "document")),
      isWholeGroup && createElement("span", {}, `${formatShare(count, total)} of ${formatInteger(total)}`),
      [...qualifiers, ...filters.map((filter) => filter.text)].map((text) => createTag(text, "accent")),
      isWholeGroup && createElement("div.button-group", {}, createGroupEditControls(group)),
    ),
  ];
}

function createSection(heading, ...children) {
  return createElement("section", {}, createElement("h3", {}, heading), children);
}

/** A list of [link, count] pairs. */
function createCountList(entries) {
  const items = entries.map(([link, count]) =>
    createElement("li", {}, link, createElement("small", {}, formatInteger(count))),
  );
  return createElement("ul.counts", {}, items);
}

/** The groups one level below `group`, or the topics, among `rows`. Each link narrows the selection. */
function createBreakdownSection(group, rows) {
  if (group?.level === "subtopic" || ["alert", "sentiment", "document"].some((key) => address.has(key)))
    return null;
  const level = group?.level === "topic" ? "subtopic" : "topic";
  const counts = countByGroup(rows, level);
  const groups = (group?.children ?? report.topics).filter(
    (child) => counts[child.index] && !isRedundant(child),
  );
  const kept = Object.fromEntries(
    ["period", "segment", "lasso", "find"].map((key) => [key, address.get(key)]),
  );
  const largest = groups.sort((a, b) => counts[b.index] - counts[a.index]).slice(0, group ? undefined : 15);
  const entries = largest.map((child) => [createGroupLink(child, kept), counts[child.index]]);
  return (
    entries.length && createSection(level === "topic" ? "Topics" : "Subtopics", createCountList(entries))
  );
}

function createRelatedDocumentsSection(topic) {
  const { rows } = getScope();
  const names = { any: "Mention it", praise: "Praise", complaint: "Complaints" };
  const entries = Object.entries(rowData.mentions ? names : {}).map(([sentiment, name]) => [
    createSelectionLink({ topic: topic.id, sentiment }, name),
    countDocuments(rows.filter((row) => selectMentions(row, sentiment, topic).length)),
  ]);
  const outliers = rows.filter((row) => rowData.outlier[row] && rowData.topic[row] === topic.index);
  entries.push([
    createSelectionLink({ topic: topic.id, documents: "outliers" }, "Outliers, not counted"),
    countDocuments(outliers),
  ]);
  const nonEmpty = entries.filter(([, count]) => count);
  return nonEmpty.length && createSection("Other documents", createCountList(nonEmpty));
}

function createTermsSection(group) {
  const maxWeight = computeMax(group.weights);
  const items = group.terms.map((term, index) => {
    const name = createElement("bdi", {}, term);
    const href = buildSelectionHref({ ...selectGroup(group), find: term.includes(" ") ? `"${term}"` : term });
    const style = `--width:${(100 * group.weights[index]) / maxWeight}%`;
    return createElement(
      "li",
      { style, title: `Weight ${group.weights[index]}` },
      texts.length ? createElement("a", { href }, name) : name,
    );
  });
  return items.length && createSection("Terms", enableArrowKeys(createElement("ol.terms", {}, items)));
}

function createHistorySection(topic) {
  const items = topic.history.toReversed().map(({ revision, event, size, label }) => {
    const formerLabel = label === topic.label ? "" : `, as “${label}”`;
    const text = `${revision === 1 ? "first found" : event}, ${formatCount(size, "document")}${formerLabel}`;
    return createElement("li", {}, createElement("small", {}, `Revision ${revision} `), text);
  });
  return createSection(
    "History",
    createElement("ul", {}, items),
    topic.termsGained?.length && createNote(`Terms gained: ${topic.termsGained.join(", ")}`),
    topic.termsLost?.length && createNote(`Terms lost: ${topic.termsLost.join(", ")}`),
  );
}

function createReaderSidebar({ group, titles }, rows) {
  const topic = group?.level === "topic" && group;
  const periods = buildPeriods(rows);
  const nearest = topic && topic.nearest.map((id) => findGroup("topic", id));
  const trend = !getScope().filters.length && !titles.length && !address.has("find") && group?.trend;
  return [
    createBreakdownSection(group, rows),
    periods?.names.length > 1 &&
      createSection(
        `By ${periods.unit}`,
        createPeriodBars(rows, periods, (selection) => buildHref({ ...selection, page: null }), 3),
        trend &&
          createNote(
            trend.explanation ||
              `${describeTrend(trend)}: ${trend.direction === "stable" ? "no clear trend" : trend.direction}.`,
          ),
      ),
    topic && createRelatedDocumentsSection(topic),
    group && createTermsSection(group),
    nearest?.length &&
      createSection(
        "Nearest topics",
        createCountList(nearest.map((other) => [createGroupLink(other), getGroupSize(other)])),
      ),
    topic && createHistorySection(topic),
  ];
}

function createModelDetails(group) {
  const scores = Object.entries(group.scores).map(([name, score]) =>
    createElement("div", {}, createElement("dt", {}, name), createElement("dd", {}, score)),
  );
  const figureKeys =
    group.level === "topic"
      ? [`graph:${group.id}`, `term_shift:${group.id}`, `subtopic_trials:${group.id}`]
      : [];
  return createElement(
    "details",
    { ontoggle: refreshFigures },
    createElement("summary", {}, "Model details"),
    createElement("dl.scores", {}, scores),
    createElement(
      "div.two-columns",
      {},
      figureKeys.map((key) => createElement("figure", { "data-figure": key })),
    ),
  );
}

/** Return a function from a row to the spans to mark: the search's matches, the mentions, or the terms. */
function createSpanFinder({ group, alert }, search) {
  if (search) return (row) => findMatchSpans(texts[row], search.matchers);
  if (address.has("sentiment")) {
    return (row) => convertMentionSpans(texts[row], selectMentions(row, address.get("sentiment"), group));
  }
  return (row) => {
    const source = alert ?? group ?? report.topics[rowGroups.topic[row]];
    if (!source) return [];
    source.matchers ??= source.terms.slice(0, MARKED_TERM_COUNT).map((term) => compilePhrase(foldText(term)));
    return findMatchSpans(texts[row], source.matchers);
  };
}

function createPager(page, pageCount) {
  const createLink = (text, target) =>
    target >= 1 && target <= pageCount
      ? createElement("a.action", { href: buildHref({ page: target }) }, text)
      : createElement("span.action", { "aria-disabled": true }, text);
  const position = createElement("span", {}, `Page ${page} of ${formatInteger(pageCount)}`);
  return (
    pageCount > 1 &&
    createElement(
      "nav.pager",
      { "aria-label": "Pages" },
      createLink("Previous", page - 1),
      position,
      createLink("Next", page + 1),
    )
  );
}

function renderReaderDocuments(selection, rows, search) {
  queryOne("#reader-tools").hidden = !report.hasTexts;
  if (!report.hasTexts)
    return setChildren("#reader-documents", createNote("This report holds no document's text."));
  const readableRows = sortRows(selectReadableRows(rows), queryOne('[data-parameter="order"]').value);
  const pageCount = Math.max(Math.ceil(readableRows.length / PAGE_SIZE), 1);
  const page = clamp(Number.parseInt(address.get("page")) || 1, 1, pageCount);
  const findSpans = createSpanFinder(selection, search);
  const selectedCount = Math.round(countDocuments(selection.rows));
  const heldCount = selectReadableRows(selection.rows).length;
  const status = [
    heldCount < selectedCount &&
      `This file holds the text of ${formatInteger(heldCount)} of them (${formatShare(heldCount, selectedCount)}).`,
    search && `Matching “${address.get("find")}”: ${formatCount(readableRows.length, "document")}.`,
    !selectedCount && "No document passes the filters.",
  ];
  setChildren(
    "#reader-documents",
    createElement("p.note", { role: "status" }, status.filter(Boolean).join(" ")),
    readableRows
      .slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)
      .map((row) => createDocumentCard(row, findSpans, address.has("document"))),
    createPager(page, pageCount),
  );
  Object.assign(queryOne("#download-csv"), {
    disabled: !readableRows.length,
    onclick: () => downloadCsv(readableRows),
  });
}

function renderReader(resetScroll) {
  if (!hasSelection(address)) return reader.close();
  const selection = resolveSelection();
  const hadFocus = reader.contains(document.activeElement);
  purgePlots(reader);
  queryOne("#reader-body").hidden = Boolean(selection.missing);
  reader.style.setProperty("--color", selection.group?.color ?? "");
  setChildren(
    "#reader-header",
    selection.missing ? createMissingMessage(selection.missing) : createReaderHeader(selection),
  );
  setChildren("#reader-model", selection.group?.scores && createModelDetails(selection.group));
  if (!selection.missing) {
    const search = address.get("find")?.trim() && report.hasTexts ? searchTexts(address.get("find")) : null;
    const rows = search ? selection.rows.filter((row) => search.mask[row]) : selection.rows;
    renderReaderDocuments(selection, rows, search);
    setChildren("#reader-sidebar", createReaderSidebar(selection, rows));
  }
  if (!reader.open) reader.showModal();
  else if (hadFocus && !reader.contains(document.activeElement)) queryOne("#close-reader").focus();
  if (resetScroll) reader.scrollTop = 0;
}
