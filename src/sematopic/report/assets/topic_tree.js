// The Topics view: clusters, their topics, and each topic's subtopics on demand.

const expandedTopics = new Set();

function createTopicItem(topic, createRow) {
  const subtopics = sortBySize(topic.children).filter((subtopic) => !isRedundant(subtopic));
  if (!subtopics.length) return createElement("li", {}, createRow(topic, createElement("span.toggle")));
  const list = createElement("ul.subtopics");
  const button = createElement("button.toggle", {
    "aria-label": `${formatCount(subtopics.length, "subtopic")} of ${getLabel(topic)}`,
  });
  const updateItem = () => {
    const isExpanded = expandedTopics.has(topic);
    button.setAttribute("aria-expanded", isExpanded);
    list.replaceChildren(
      ...(isExpanded ? subtopics.map((subtopic) => createElement("li", {}, createRow(subtopic))) : []),
    );
  };
  button.addEventListener("click", () => {
    if (!expandedTopics.delete(topic)) expandedTopics.add(topic);
    updateItem();
  });
  updateItem();
  return createElement("li", {}, createRow(topic, button), list);
}

function renderTopicTree() {
  const createRow = createGroupRowFactory();
  const selectTopics = (topics) =>
    sortBySize(topics).filter((topic) => !(address.has("hide_fragile") && topic.isFragile));
  const order = queryOne('[data-parameter="sort"]').value;
  let items;
  if (order === "cluster") {
    items = sortBySize(report.clusters).map((cluster) => {
      const topicItems = selectTopics(cluster.children).map((topic) => createTopicItem(topic, createRow));
      if (isRedundant(cluster) || !topicItems.length) return topicItems;
      return createElement("li.cluster-item", {}, createRow(cluster), createElement("ul", {}, topicItems));
    });
  } else {
    const topics = selectTopics(report.topics);
    if (order === "name") topics.sort((a, b) => getLabel(a).localeCompare(getLabel(b)));
    items = topics.map((topic) => createTopicItem(topic, createRow));
  }
  setChildren("#topic-tree", items);
  queryOne("#expand-all").hidden = report.subtopics.every(isRedundant);
  queryOne("#expand-all").textContent = expandedTopics.size ? "Hide subtopics" : "Show subtopics";
}

function toggleAllSubtopics() {
  if (expandedTopics.size) expandedTopics.clear();
  else report.topics.forEach((topic) => expandedTopics.add(topic));
  renderTopicTree();
}
