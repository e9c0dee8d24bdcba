// The results of the search box: groups by label, by terms and by their documents' text, then documents.

const PREVIEW_DOCUMENT_COUNT = 10;
const INITIAL_GROUP_RESULTS = 6;
// Why a group matches, best first.
const MATCH_KINDS = ["label", "label prefix", "terms", "terms prefix", "text"];

/** Return { group, kind, textCount } for each group that matches `query`, best first. */
function searchGroups(query, matchingRows) {
  const [words, prefixes] = [false, true].map((isPrefix) => compileQuery(query, isPrefix));
  const results = LEVELS.flatMap((level) => {
    const textCounts = new Uint32Array(groupsByLevel[level].length);
    for (const row of matchingRows) textCounts[rowGroups[level][row]]++;
    const groups = groupsByLevel[level].filter((group) => !isRedundant(group) && getGroupSize(group));
    return groups.map((group) => {
      const label = foldText(getLabel(group));
      const terms = `${label} | ${(group.foldedTerms ??= foldText(group.terms.join(" | ")))}`;
      const textCount = textCounts[group.index];
      const matches = [
        matchesAll(words, label),
        matchesAll(prefixes, label),
        matchesAll(words, terms),
        matchesAll(prefixes, terms),
        // Text matches are listed for topics only, or each document would be counted at three levels.
        level === "topic" && textCount > 0,
      ];
      return { group, kind: matches.indexOf(true), textCount };
    });
  });
  const isNotTopic = ({ group }) => group.level !== "topic";
  return results
    .filter(({ kind }) => kind >= 0)
    .sort((a, b) => a.kind - b.kind || isNotTopic(a) - isNotTopic(b) || b.textCount - a.textCount);
}

function createGroupResult({ group, kind, textCount }, query) {
  const reason = MATCH_KINDS[kind].split(" ")[0];
  const context = group.level === "subtopic" ? `subtopic of ${getLabel(group.parent)}` : group.level;
  const matchLink =
    textCount &&
    createSelectionLink({ ...selectGroup(group), find: query }, `${formatInteger(textCount)} with a match`);
  return createElement(
    "li",
    {},
    createTag(reason, reason === "label" ? "accent" : "plain", `The query matches its ${reason}`),
    createElement(
      "span",
      {},
      createGroupLink(group, reason === "text" ? { find: query } : {}),
      createElement(
        "small",
        {},
        `${context} · ${formatCount(getGroupSize(group), "document")}`,
        matchLink && [" · ", matchLink],
      ),
    ),
  );
}

function renderSearchResults() {
  const query = address.get("q");
  const { mask, matchers } = searchTexts(query);
  const rows = matchers.length ? selectReadableRows(getScope().rows.filter((row) => mask[row])) : [];
  const results = matchers.length ? searchGroups(query, rows) : [];
  const allMatches = { documents: "all", find: query };
  const cards = sortRows(rows, "typical")
    .slice(0, PREVIEW_DOCUMENT_COUNT)
    .map((row) => createDocumentCard(row, () => findMatchSpans(texts[row], matchers)));
  const groupItems = results.slice(0, 100).map((result) => createGroupResult(result, query));
  setChildren(
    "#search-groups",
    createPanel("matching-groups", "Topics", null, groupItems, INITIAL_GROUP_RESULTS) ||
      createNote(`No label or term matches “${query}”.`),
  );
  const heading = rows.length
    ? createSelectionLink(allMatches, formatCount(rows.length, "document"))
    : "No document";
  setChildren(
    "#search-documents",
    report.hasTexts && createElement("h2", { role: "status" }, heading, ` with “${query}”`),
    cards,
    rows.length &&
      createElement("a.more", { href: buildSelectionHref(allMatches) }, "Read and download all of them"),
  );
}
