"""The paths from each number of the report to its documents, in Chromium."""

import re
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from sematopic.schema.edits import Edits


def download_file(page, button_name):
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name).click()
    return download.value.path()


def download_documents(page):
    return pd.read_csv(download_file(page, "Download CSV"), encoding="utf-8-sig")


def assert_reader_rows(page, expected_rows):
    expect(page.locator("#reader-count")).to_have_text(re.compile(rf"^{len(expected_rows):,} document"))
    assert sorted(download_documents(page).id) == sorted(expected_rows.id)


def test_overview_leads_with_alerts_changes_and_topics(open_report, synthetic):
    page = open_report()

    expect(page.locator("h1")).to_have_text(f"3 topics in {len(synthetic.counted)} documents")
    for selector, text in {
        "#alerts": "3 documents against 0.2 expected",
        "#changes": "“Car park” merged into “Parking”.",
        "#largest-topics": "About queue.",
        "#sentiment": "Waiting",
    }.items():
        expect(page.locator(selector)).to_contain_text(text)
        expect(page.locator(selector)).to_be_in_viewport()
    expect(page.locator("#changes")).to_contain_text("The other 2 topics are stable.")
    expect(page.locator("#notes")).to_contain_text("The seed Wifi has no documents.")
    assert page.evaluate("window.Plotly") is None

    page.get_by_role("link", name="Flat batteries").click()
    assert_reader_rows(page, synthetic.table.loc[[8, 12, 24]])
    expect(page.locator("#reader mark")).to_have_text(["batteries", "battery", "battery"])
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Not counted: 2 documents").click()
    assert_reader_rows(page, synthetic.table.loc[[24, 28]])


def test_complaints_open_with_their_passages_marked(open_report):
    page = open_report()

    page.get_by_role("link", name="Waiting: 2 documents with complaint").click()

    expect(page.locator("#reader-title")).to_have_text("Waiting")
    expect(page.locator("#reader mark")).to_have_text(["The queue", "the queue was awful."])


def test_search_finds_word_forms_in_texts(open_report):
    page = open_report()
    expected_marks = {
        "battery": ["batteries", "battery", "battery"],
        "BATTERIES died": ["batteries", "died", "battery", "died"],
        '"battery died" cafe': ["batteries died", "CAFÉ"],
        "izmir": ["İzmir"],
        "高考": ["高考"],
        "zepp": ["zeppelin"],
        "atter": [],
        "classified": [],
        "(*": [],
    }
    for query, marks in expected_marks.items():
        page.locator("#search").fill(query)
        assert page.locator("#search-documents mark").all_inner_texts() == marks, query


def test_search_ranks_a_label_match_first_and_works_by_keyboard(open_report):
    page = open_report()

    page.keyboard.press("/")
    page.keyboard.type("parkings")

    results = page.locator("#matching-groups li")
    expect(results.first).to_contain_text(re.compile("^labelParking"))
    expect(results.nth(1)).to_contain_text(re.compile("^termsWaiting time"))
    page.keyboard.press("Enter")
    expect(page.locator("#reader-title")).to_have_text("Parking")
    page.keyboard.press("Escape")
    expect(page.locator("#search")).to_be_focused()


def test_tree_leads_from_clusters_to_subtopics_and_pages_through_them(open_report, synthetic):
    page = open_report("view=topics")
    counted = synthetic.counted

    page.get_by_role("link", name="Area 0").click()
    assert_reader_rows(page, counted[counted.topic < 2])
    page.keyboard.press("Escape")
    page.get_by_role("button", name="2 subtopics of Waiting time").click()
    page.locator("#topic-tree").get_by_role("link", name="Part 3").click()

    members = counted[counted.subtopic == 3]
    assert_reader_rows(page, members)
    shown_ids = page.locator(".document-id").all_inner_texts()
    for _ in range(2):
        page.get_by_role("link", name="Next").click()
        shown_ids += page.locator(".document-id").all_inner_texts()
    assert shown_ids == members.id.tolist()
    page.get_by_label("Order").last.select_option("newest")
    expect(page.locator("#reader time").first).to_have_text(f"{members.date.max():%F}")


def test_a_document_is_shown_whole_with_its_title_and_columns(open_report, synthetic):
    page = open_report("topic=0&find=zeppelin")
    row, card = synthetic.table.loc[16], page.locator("#reader .document")

    assert len(card.locator(".text").inner_text()) < 800
    for text in ("The zeppelin left.", row.title, row.site, row.remark, f"{row.date:%F}"):
        expect(card).to_contain_text(text)
    card.get_by_role("button", name="Show all").click()
    assert card.locator(".text").text_content() == row.text


def test_markup_and_formulas_stay_text(open_report, synthetic, markup):
    page = open_report("topic-2")
    expect(page.locator("#reader-title")).to_have_text(markup)

    page = open_report("topic=0")
    expect(page.locator("#reader .text", has_text="7*7")).to_have_text(markup)
    documents = download_documents(page).set_index("id")
    assert documents.text["doc-0"] == "'" + synthetic.table.text[0]
    assert documents.text["doc-4"] == markup
    assert documents.remark.str.startswith("'@private").all()


def test_periods_open_their_documents_and_small_ones_are_not_colored(open_report, synthetic):
    page = open_report("view=time&unit=month")
    counted = synthetic.counted

    page.locator(".bars").get_by_role("link", name="2024-02").click()
    assert_reader_rows(page, counted[counted.date.dt.month == 2])
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Waiting time, 2024-03").click()
    assert_reader_rows(page, counted[(counted.date.dt.month == 3) & (counted.topic == 1)])
    page.keyboard.press("Escape")
    page.get_by_role("link", name="3 documents without a date").click()
    assert_reader_rows(page, counted[counted.date.isna()])

    # August has one document, so its share of 100% must not set the scale.
    expect(page.locator(".small-sample")).to_have_text("100%")
    assert page.locator('td[style="--intensity:100%"]').count() >= 1


def test_segment_cells_have_whole_names_and_open_their_documents(open_report, synthetic):
    page = open_report("view=segments")
    counted = synthetic.counted

    assert set(page.locator("#segment-table thead bdi").all_inner_texts()) == set(counted.site)
    site = counted.site.iloc[0]
    page.get_by_role("link", name=f"Parking, {site}").click()
    assert_reader_rows(page, counted[(counted.site == site) & (counted.topic == 0)])


def test_shares_are_rounded_once(open_report, synthetic, write_report):
    # 35 of 143 is 24.48%, which becomes 25% if it is first rounded to 24.5%.
    members = pd.concat(
        [synthetic.counted.query("topic == 0")[:35], synthetic.counted.query("topic == 1")[:108]]
    )
    table = synthetic.table[["id", "text"]].assign(group=synthetic.table.id.isin(members.id))

    page = open_report("view=segments", write_report(synthetic.model, table))

    expect(page.get_by_role("link", name="Parking, True")).to_have_text("24%")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_numbers_in_cells_have_enough_contrast(open_report, scheme):
    page = open_report("view=segments&column=rating")
    page.emulate_media(color_scheme=scheme)

    min_contrast = page.locator("#segment-table td a").evaluate_all("""(links) => {
        const context = new OffscreenCanvas(1, 1).getContext("2d");
        const computeLuminance = (color) => {
            context.fillStyle = color;
            context.fillRect(0, 0, 1, 1);
            const [red, green, blue] = [...context.getImageData(0, 0, 1, 1).data].map(
                (value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
            return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
        };
        return Math.min(...links.map((link) => {
            const background = getComputedStyle(link.parentNode).backgroundColor;
            const ratio = computeLuminance(getComputedStyle(link).color) / computeLuminance(background);
            return Math.max(ratio, 1 / ratio);
        }));
    }""")

    assert 4.5 <= min_contrast < 21


def test_map_dots_and_lassos_open_their_documents(open_report, synthetic):
    page = open_report("view=map")
    box = page.locator("#map-canvas").bounding_box()
    # The topmost pixel of Parking's color.
    x, y = page.locator("#map-canvas").evaluate("""(canvas) => {
        const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
        const index = pixels.findIndex((red, index) =>
            index % 4 === 0 && pixels[index + 3] > 150 &&
            Math.abs(red - 0x3f) < 3 && pixels[index + 2] > 200);
        return [(index / 4) % canvas.width, Math.floor(index / 4 / canvas.width)];
    }""")
    x, y = x + box["x"], y + box["y"]

    page.mouse.click(x, y)
    expect(page.locator("#reader .document")).to_have_count(1)
    expect(page.locator("#reader .document a.topic")).to_have_text("Parking")
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Lasso").click()
    page.mouse.move(x - 260, y - 10)
    page.mouse.down()
    for corner in ((x + 260, y - 10), (x + 260, y + 200), (x - 260, y + 200)):
        page.mouse.move(*corner)
    page.mouse.up()
    # Only 300 documents are drawn, and the lasso also takes the others.
    assert_reader_rows(page, synthetic.counted.query("topic == 0"))


def test_filters_apply_to_every_view_and_travel_in_the_address(open_report, synthetic):
    page = open_report()
    counted, site = synthetic.counted, synthetic.counted.site.iloc[0]

    page.get_by_role("button", name="Filter").click()
    page.get_by_role("checkbox", name=site).check()
    page.get_by_label("From", exact=True).fill("2024-03-01")
    page.get_by_label("To", exact=True).fill("2024-03-14")
    page.locator("#filter-column").select_option(label="amount")
    page.get_by_label("At least").fill("70700")
    page = open_report(page.evaluate("location.hash.slice(1)"))  # page.url is updated asynchronously.

    expected = counted[(counted.site == site) & counted.date.between("2024-03-01", "2024-03-14")]
    expected = expected[expected.amount >= 70_700]
    expect(page.locator("h1")).to_contain_text(f"in {len(expected)} documents")
    expect(page.locator("#date-range")).to_have_text(re.compile(r"^\d+\s*–\s*\d+ Mar 2024$"))
    expect(page.locator("#scope-summary")).to_contain_text("excludes 3 documents without a date")
    expect(page.locator("#alerts")).to_have_count(0)
    page.get_by_role("link", name="Map").click()
    expect(page.locator("#map-caption")).to_contain_text(f"{len(expected)} documents")
    page.get_by_role("link", name="Topics", exact=True).click()
    page.locator("#topic-tree").get_by_role("link", name="Parking").click()
    assert_reader_rows(page, expected[expected.topic == 0])


def test_free_text_columns_filter_and_unknown_filters_match_nothing(open_report):
    expect(open_report(urlencode({"has.remark": "REMARK 598"})).locator("h1")).to_have_text(
        "1 topic in 1 document"
    )

    page = open_report("is.ward=7")

    expect(page.locator("h1")).to_have_text("0 topics in 0 documents")
    expect(page.locator("#scope-summary")).to_contain_text("no column “ward”")
    for view in ("Topics", "Time", "Segments", "Map"):
        page.get_by_role("link", name=view, exact=True).click()


def test_back_restores_pickers_and_closing_adds_no_history(open_report):
    page = open_report("view=segments")
    picker, headers = (
        page.locator("#segments-view").get_by_label("Column"),
        page.locator("#segment-table thead bdi"),
    )
    picker.select_option("rating")
    expect(headers).to_have_text(list("12345"))
    address = page.evaluate("location.href")

    page.locator("#segment-table").get_by_role("link", name="Parking", exact=True).click()
    page.locator("#reader-sidebar").get_by_role("link", name="Waiting time").click()
    page.get_by_role("button", name="Close").click()
    expect(page).to_have_url(address)
    page.go_back()

    expect(picker).to_have_value("site")
    expect(headers).to_have_count(3)
    expect(page.locator("#reader")).to_be_hidden()


def test_the_address_of_a_former_topic_explains_itself(open_report):
    page = open_report("topic-999")
    expect(page.locator("#reader")).to_contain_text("“Car park”, was merged in revision 2.")
    page.locator("#reader").get_by_role("link", name="Parking").click()
    expect(page.locator("#reader-title")).to_have_text("Parking")

    expect(open_report("topic=3").locator("#reader")).to_contain_text("The topic 3 is hidden.")
    expect(open_report("subtopic=77").locator("#reader")).to_contain_text("no subtopic “77”")


def test_edits_in_the_page_make_a_valid_edits_file(open_report, markup):
    name = 'Queues: "long" #1 😀\x85no'
    page = open_report("topic=1")

    def submit_edit(button_name, field_name, value):
        page.get_by_role("button", name=button_name, exact=True).first.click()
        field = page.get_by_label(field_name)
        field.fill(value) if button_name == "Rename" else field.select_option(value)
        page.get_by_role("button", name="Apply").click()

    submit_edit("Rename", "New name", name)
    expect(page.locator("#reader-title")).to_contain_text("Queues")
    submit_edit("Move", "Move to", "2")
    page.locator("#reader-sidebar").get_by_role("link", name="Part 2").click()
    submit_edit("Rename", "New name", "no")
    page.evaluate("location.hash = 'subtopic=3'")
    expect(page.locator("#reader-title")).to_have_text("Part 3")
    submit_edit("Merge", "Merge into", "2")
    page.evaluate("location.hash = 'topic=2'")
    expect(page.locator("#reader-title")).to_have_text(markup)
    submit_edit("Merge", "Merge into", "0")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    page.locator("#reader").get_by_role("button", name="Save 5 edits").click()

    assert Edits.read_yaml(download_file(page, "Download edits")) == Edits.parse(
        {
            "rename": {1: name},
            "merge": [[0, 2]],
            "move": {"doc-1": 0},
            "subtopics": {"rename": {2: "no"}, "merge": [[2, 3]]},
        }
    )


def test_model_view_names_fragile_topics_and_dates_the_trials(open_report):
    page = open_report("view=model")

    expect(page.locator("#fragile-topics")).to_contain_text("Waiting time (0.31)")
    expect(page.locator("#cleaning")).to_contain_text("quoted replies from 12 documents")
    page.get_by_role("combobox", name="Cluster").select_option("1")
    for figure in page.locator("#model-view figure").all():
        figure.scroll_into_view_if_needed()
        expect(figure.locator(".main-svg").first).to_be_visible(timeout=30_000)
    expect(page.locator("#trials figcaption")).to_contain_text("ran in revision 1")
    page.locator("#toggle-theme").click()
    expect(page.locator("#graph .main-svg").first).to_have_css("background-color", "rgb(27, 30, 35)")


def test_a_topic_has_model_details(open_report):
    page = open_report("topic=0")

    page.get_by_text("Model details").click()

    for figure in page.locator("#reader figure").all():
        figure.scroll_into_view_if_needed()
        expect(figure.locator(".main-svg").first).to_be_visible(timeout=30_000)
    expect(page.locator("#reader-model")).to_contain_text("Two parts separate best.")


def test_focus_is_not_hidden_by_the_toolbar(open_report):
    page = open_report("view=topics")
    page.set_viewport_size({"width": 390, "height": 300})
    page.get_by_role("button", name="Show subtopics").click()
    page.locator("#topic-tree a.group").last.focus()

    toolbar_height = page.locator("#toolbar").bounding_box()["height"]
    for _ in range(12):
        page.keyboard.press("Shift+Tab")
        assert page.locator(":focus").bounding_box()["y"] >= toolbar_height


def test_a_phone_scrolls_over_charts_and_keeps_row_labels(open_report, browser):
    context = browser.new_context(viewport={"width": 390, "height": 500}, has_touch=True, is_mobile=True)
    page = open_report("view=segments&column=amount", context=context)
    session = context.new_cdp_session(page)

    def swipe_over(selector):
        page.locator(selector).evaluate("(element) => element.scrollIntoView({block: 'center'})")
        offset = page.evaluate("scrollY")
        for event, y in (("touchStart", 230), ("touchMove", 270), ("touchMove", 330), ("touchEnd", None)):
            session.send(
                "Input.dispatchTouchEvent", {"type": event, "touchPoints": [{"x": 220, "y": y}] if y else []}
            )
        page.wait_for_function("(offset) => scrollY < offset", arg=offset)

    page.locator("#segment-table .scroll").evaluate("(element) => (element.scrollLeft = 300)")
    assert page.locator("#segment-table .scroll").evaluate("(element) => element.scrollLeft") == 300
    assert page.locator("#segment-table tbody th").first.bounding_box()["x"] >= 0
    for view in ("Overview", "Topics", "Time", "Segments", "Map"):
        page.get_by_role("link", name=view, exact=True).click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, view
    swipe_over("#map-canvas")

    page.get_by_role("link", name="Model", exact=True).click()
    expect(page.locator("#lineage li li").first).to_have_text("merged Parking")
    expect(page.locator("#lineage li li").first).to_be_visible()
    page.locator("[data-figure=rank_overlap]").scroll_into_view_if_needed()
    expect(page.locator("[data-figure=rank_overlap] .main-svg").first).to_be_visible(timeout=30_000)
    swipe_over("[data-figure=rank_overlap]")


def test_a_report_without_texts_keeps_its_counts_and_filters(open_report, synthetic, write_report):
    path = write_report(synthetic.model, synthetic.table, texts=False, mentions=synthetic.mentions)
    page = open_report("is.rating=2&q=queue", path)

    page.keyboard.press("/")
    page.keyboard.press("Enter")

    expected_count = len(synthetic.counted.query("rating == 2 and topic == 1"))
    expect(page.locator("#reader-count")).to_have_text(f"{expected_count} documents")
    expect(page.locator("#reader-documents")).to_have_text("This report holds no document's text.")
    page.keyboard.press("Escape")
    for view in ("Topics", "Time", "Segments", "Map", "Overview"):
        page.get_by_role("link", name=view, exact=True).click()
    expect(page.locator("#sentiment")).to_have_count(int(2 in synthetic.table.rating[[1, 20]].tolist()))


def test_a_first_revision_with_failed_checks_stored_without_plotly(open_report, fitted, write_report, markup):
    checks = [{"rule": markup, "passed": False, "observed": "80% blank"}]
    path = write_report(
        fitted, None, checks=checks, facts={"Gate, when made": "Held back."}, include_plotly=False
    )
    page = open_report(path=path)

    expect(page.locator("#largest-topics .group-row")).to_have_count(len(fitted.topics_))
    expect(page.locator("#changes, #alerts, #sentiment, #lineage")).to_have_count(0)
    expect(page.locator("#warnings")).to_contain_text("Held back.")
    page.get_by_role("link", name="1 data check failed.").click()
    expect(page.locator(".checks tbody tr")).to_have_text(f"Failed{markup}80% blank")
    page.locator("#graph").scroll_into_view_if_needed()
    expect(page.locator("#graph")).to_contain_text("stored without plotly.js")


def test_a_model_with_every_topic_hidden_opens(open_report, fitted, write_report):
    page = open_report(path=write_report(fitted.edit(hide=fitted.topics_.topic.tolist()), None))

    expect(page.locator("h1")).to_have_text("0 topics in 0 documents")


def measure_input_time(page, selector, value):
    """Return the main thread's CPU seconds for one input, including layout, whatever the machine's load."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read_task_time():
        page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve, 60)))")
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    start = read_task_time()
    page.evaluate(
        """([selector, value]) => {
            const input = Object.assign(document.querySelector(selector), { value });
            input.dispatchEvent(new Event("input", { bubbles: true }));
        }""",
        [selector, value],
    )
    return read_task_time() - start


@pytest.mark.slow
def test_50_000_short_documents_answer_within_200_ms(open_report, make_synthetic, write_report):
    large = make_synthetic(50_000, word_count=12, topic_count=100)
    path = write_report(large.model, large.table)
    page = open_report(path=path)

    assert path.stat().st_size < 15_000_000
    expect(page.locator("#coverage")).to_be_empty()
    durations = {
        query: measure_input_time(page, "#search", query) for query in ("the", "invoices", "b", "zzz")
    }
    for day, view in enumerate(("Overview", "Topics", "Time", "Segments", "Map"), 10):
        page.get_by_role("link", name=view, exact=True).click()
        durations[view] = measure_input_time(page, "[data-parameter=from]", f"2024-01-{day}")
    assert 0 < max(durations.values()) < 0.2, durations


def test_100_000_documents_fit_and_state_the_share_of_text(open_report, make_synthetic, write_report):
    large = make_synthetic(100_000, word_count=40)
    path = write_report(large.model, large.table)
    page = open_report("topic=1", path)

    assert path.stat().st_size < 15_000_000
    expect(page.locator("#coverage")).to_contain_text(
        re.compile(r"text of [\d,]+ of 75,000 documents \(\d\d%\)")
    )
    expect(page.locator("#reader-count")).to_have_text("25,000 documents")
    expect(page.locator("#reader-documents")).to_contain_text(re.compile(r"text of [\d,]+ of them \(\d\d%\)"))
    expect(page.locator("#reader .document")).to_have_count(20)
