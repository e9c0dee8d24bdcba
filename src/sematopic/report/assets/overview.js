// The Overview: alerts, changes, trends, the largest topics, and praise against complaint.

const LARGEST_TOPIC_COUNT = 10;
const SENTIMENT_TOPIC_COUNT = 8;
const INITIAL_ITEM_COUNT = 4;

/** A titled list, of which only the first `initialCount` items are shown until it is expanded. */
function createPanel(id, heading, subheading, items, initialCount = INITIAL_ITEM_COUNT) {
  const overflow = items.length > initialCount + 1 ? items.slice(initialCount) : [];
  const summary = createElement("summary", {}, `${overflow.length} more`);
  return (
    items.length &&
    createElement(
      "section.panel",
      { id },
      createElement("h2", {}, heading, subheading && createElement("small", {}, subheading)),
      createElement("ul", {}, items.slice(0, items.length - overflow.length)),
      overflow.length && createElement("details", {}, summary, createElement("ul", {}, overflow)),
    )
  );
}

function describeAlert({ observed, expected, segment, period, terms }) {
  const expectedText = expected < 9.95 ? expected.toFixed(1) : formatInteger(expected);
  const context = [segment && `in ${segment}`, period && formatDayRange(...period.map(parseDay))].filter(
    Boolean,
  );
  const counts = `${formatCount(observed, "document")} against ${expectedText} expected`;
  return `${[counts, ...context].join(", ")}.${terms.length ? ` Terms: ${terms.slice(0, 6).join(", ")}.` : ""}`;
}

function createAlertsPanel() {
  const { filters, rows } = getScope();
  const keptRows = filters.length && report.alerts.length ? new Set(rows) : null;
  const items = report.alerts.map((alert, index) => {
    const keptCount = keptRows && countDocuments(rowData.alerts[index].filter((row) => keptRows.has(row)));
    // A drop can have no documents, so it is kept, and opens its topic.
    const hasDocuments = rowData.alerts[index].length > 0;
    if (keptCount === 0 && hasDocuments) return null;
    const selection =
      hasDocuments || !findGroup("topic", alert.topic) ? { alert: alert.id } : { topic: alert.topic };
    const link = createSelectionLink(
      selection,
      createElement("b", { dir: "auto" }, alert.label),
      createElement(
        "small",
        {},
        describeAlert(alert),
        keptCount && ` Under the filters: ${formatInteger(keptCount)}.`,
      ),
    );
    return createElement(
      "li",
      {},
      createTag(alert.kind, "warning"),
      link,
      alert.status !== "new" && createTag(alert.status),
    );
  });
  return createPanel("alerts", "Alerts", null, items.filter(Boolean), 3);
}

function createChangesPanel() {
  const { filters } = getScope();
  const items = report.changes.map(({ event, topic: id, sentence }) => {
    const topic = findGroup("topic", id);
    if (filters.length && !(topic && getGroupSize(topic))) return null;
    const tag = event && createTag(event === "stable" ? "size" : event, "accent");
    return createElement(
      "li",
      {},
      tag,
      event ? createSelectionLink({ topic: id }, sentence) : createElement("span", {}, sentence),
    );
  });
  return createPanel(
    "changes",
    "Since the last revision",
    filters.length && "in the whole corpus",
    items.filter(Boolean),
  );
}

function createTrendsPanel() {
  if (getScope().filters.length) return null;
  const getChange = ({ trend }) => Math.abs(trend.shareAfter - trend.shareBefore);
  const byChange = report.topics.filter((topic) => topic.trend).sort((a, b) => getChange(b) - getChange(a));
  const createItem = (topic, tag, text) =>
    createElement(
      "li",
      {},
      tag,
      createElement("span", {}, createGroupLink(topic), createElement("small", {}, text)),
    );
  const items = byChange
    .filter(({ trend }) => trend.direction !== "stable")
    .map((topic) =>
      createItem(topic, createTag(topic.trend.direction, "accent"), describeTrend(topic.trend)),
    );
  const explained = byChange
    .filter(({ trend }) => trend.explanation && trend.direction === "stable")
    .map((topic) => createItem(topic, createTag("mix"), topic.trend.explanation));
  return createPanel("trends", "Trends", null, [...items, ...explained]);
}

function createSentimentPanel() {
  if (!rowData.mentions) return null;
  const counts = {
    praise: new Float64Array(report.topics.length),
    complaint: new Float64Array(report.topics.length),
  };
  for (const row of getScope().rows) {
    for (const [sentiment, byTopic] of Object.entries(counts)) {
      const topics = selectMentions(row, sentiment).map((mention) => mention.topic);
      topics.forEach(
        (topic, index) => (byTopic[topic] += topics.indexOf(topic) === index ? rowWeights[row] : 0),
      );
    }
  }
  const getTotal = ({ index }) => counts.praise[index] + counts.complaint[index];
  const maxCount = Math.max(computeMax(counts.praise), computeMax(counts.complaint));
  const createBar = (topic, sentiment) => {
    const count = counts[sentiment][topic.index];
    const label = `${getNeutralLabel(topic)}: ${formatCount(count, "document")} with ${sentiment}`;
    const href = count > 0 && buildSelectionHref({ topic: topic.id, sentiment });
    const bar = createElement("i", { style: `width:${(75 * count) / maxCount}%` });
    return createElement(`a.${sentiment}`, { href, "aria-label": href && label }, bar, formatInteger(count));
  };
  const topics = report.topics.filter(getTotal).sort((a, b) => getTotal(b) - getTotal(a));
  const items = topics.map((topic) =>
    createElement(
      "li",
      {},
      createGroupLink(topic, { sentiment: "any" }),
      createBar(topic, "complaint"),
      createBar(topic, "praise"),
    ),
  );
  return createPanel(
    "sentiment",
    "Complaint and praise",
    "documents that mention a topic",
    items,
    SENTIMENT_TOPIC_COUNT,
  );
}

const sortBySize = (groups) => groups.filter(getGroupSize).sort((a, b) => getGroupSize(b) - getGroupSize(a));

function renderOverview() {
  const createRow = createGroupRowFactory();
  const topics = sortBySize(report.topics);
  const allTopicsLink = createElement(
    "a.more",
    { href: buildHref({ view: "topics" }) },
    `All ${formatCount(topics.length, "topic")}`,
  );
  const notes = report.notes.map((note) => createElement("li", {}, note));
  setChildren(
    "#overview-panels",
    createAlertsPanel(),
    createChangesPanel(),
    createPanel("notes", "Notes", null, notes, 2),
    createSentimentPanel(),
    createTrendsPanel(),
  );
  setChildren(
    "#largest-topics",
    createElement("h2", {}, "Largest topics"),
    topics.slice(0, LARGEST_TOPIC_COUNT).map((topic) => createRow(topic)),
    topics.length ? allTopicsLink : createNote("No topic has a document to show."),
  );
}
