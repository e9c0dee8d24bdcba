"""The paths through MLflow's and Prefect's interfaces that docs/tracking.md describes, in a browser."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.slow
TIMEOUT_MS = 120_000


@pytest.fixture
def page():
    executables = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (executable := next(executables, None)):
        pytest.skip("No Chromium on PATH")
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=[loopback_only])
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.set_default_timeout(TIMEOUT_MS)
        yield page


def assert_visible(page, text):
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible(timeout=TIMEOUT_MS)


def find_row(page, name):
    return page.locator(".ag-row").filter(has_text=name)


def compare_trials(page, mlflow_url, cluster):
    page.goto(mlflow_url)
    for name in ("revision 2", f"cluster {cluster}"):
        find_row(page, name).locator("button").first.click()
    assert_visible(page, "K=")
    for trial in find_row(page, "K=").all():
        trial.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Compare", exact=True).click()
    assert_visible(page, re.compile(r"Comparing \d Runs"))
    for name in ("k", "alpha", "beta"):
        expect(page.locator("th").get_by_text(name, exact=True).first).to_be_attached(timeout=TIMEOUT_MS)
    expect(page.locator("svg").get_by_text("c_v", exact=True).first).to_be_attached(timeout=TIMEOUT_MS)


def follow_revisions(page, mlflow_url):
    page.goto(mlflow_url)
    page.get_by_role("link", name="revision 2").click()
    page.get_by_role("tab", name="Model metrics").click()
    page.get_by_placeholder("Search metric charts").fill("by_revision")
    for name in ("c_v_by_size_by_revision", "stability_by_revision"):
        assert_visible(page, f"revision 2 ({name})")


def read_flow_run(page, prefect_url, label):
    page.goto(f"{prefect_url}/runs")
    page.get_by_role("link", name=re.compile("^revision 2")).first.click()
    page.get_by_role("tab", name="Artifacts").wait_for()
    # The list of runs has a tab of this name too, so the run's own page must have come first.
    page.get_by_role("tab", name="Task Runs").click()
    assert_visible(page, "log to MLflow")
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("sematopic-summary").first.click()
    page.locator("a[href*='/artifacts/artifact/']").first.click()
    assert_visible(page, label)


def test_trials_revisions_and_tasks_can_be_found(second_workspace, page, tmp_path, find_free_port):
    workspace = second_workspace.copy_to(tmp_path)

    with workspace.start_process("ui", "--mlflow-port", find_free_port(), "--prefect-port", find_free_port()):
        workspace.wait_until(lambda: "Ctrl-C" in workspace.read_log())
        mlflow_url, prefect_url = re.findall(
            r"http://\S+", workspace.read_log().replace("127.0.0.1", "localhost")
        )
        compare_trials(page, mlflow_url, workspace.read_table("trials").query("not carried").cluster.iloc[0])
        follow_revisions(page, mlflow_url)
        read_flow_run(page, prefect_url, second_workspace.read_table("topics").label[0])
