"""A user's session in JupyterLab. The tests share one page, and run in this order."""

import os

import pytest
from jupyter_lab import (
    BROWSER,
    browser_page,
    command,
    field,
    run_notebook,
    serve,
    wait_until_finished,
)
from playwright.sync_api import expect

import workbench as wb

pytestmark = [
    pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs Chromium"),
    pytest.mark.xdist_group("browser"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def page(folder):
    assert BROWSER, "CI has no Chromium"
    with serve(folder) as server, browser_page() as page:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        run_notebook(page, server, "01_tour.ipynb")
        wait_until_finished(page, 6)
        expect(page.locator(".jp-InputPrompt", has_text="[4]")).to_be_attached()
        yield page
        assert all(url.removeprefix("blob:").startswith((server[0], "data:")) for url in requested)


def open_primitive(page, name, rows):
    field(page, "primitive").locator("select").select_option(name)
    expect(page.locator(".wb-bandwidth tbody tr")).to_have_count(rows)


def hold(page, name, value):
    field(page, name).locator("select").select_option(value)
    expect(page.locator(".wb-bandwidth tbody tr")).to_have_count(1)
    expect(page.locator(".wb-bandwidth tbody tr")).to_contain_text(value)
    wait_until_finished(page, 1)


def cell(page, table, heading):
    """In the first row, counting from the right, since a remark may span cells on the left."""
    headings = page.locator(f".wb-{table} thead tr:last-child th").all_text_contents()
    column = next(index for index, text in enumerate(headings) if text.startswith(heading))
    return page.locator(
        f".wb-{table} tbody tr:first-child td:nth-last-child({len(headings) - column})"
    )


def type_into(page, name, text):
    field(page, name).locator("input[type=text]").fill(text)
    field(page, name).locator("input[type=text]").press("Enter")


def open_tab(page, title):
    page.locator(".wb-explorer [role=tab]", has_text=title).click()


def test_the_first_view_shows_why_and_fits_both_themes(page):
    costs = page.locator(".wb-cost")
    expect(costs).to_contain_text(["32 sectors 128 of their 1,024 bytes", "4 sectors"])
    page.locator("[title='Next request']").first.click()
    expect(page.locator(".wb-steppers").first).to_contain_text("request 2 of 16")
    clipped = """boxes => boxes.filter(box => box.scrollWidth > box.clientWidth + 1).length"""
    assert page.locator(".wb-explorer, .wb-scroll, .wb-panels").evaluate_all(clipped) == 0

    expect(page.locator(".wb-bandwidth td").first).to_have_css("color", "rgb(0, 0, 0)")
    command(page, "apputils:change-theme", theme="JupyterLab Dark")
    expect(page.locator(".wb-bandwidth td").first).to_have_css("color", "rgb(255, 255, 255)")


def test_a_selected_row_shows_its_code(page):
    page.locator(".wb-bandwidth tr", has_text="VECTORIZE").click()
    for title, text in [
        ("PTX", "st.global.v4"),
        ("SASS", "STG.E.128"),
        ("Python", "store_algorithm=wb.StoreAlgorithm.VECTORIZE"),
    ]:
        open_tab(page, title)
        expect(page.locator(".wb-explorer pre:visible")).to_contain_text(text)
    open_tab(page, "Curves")
    expect(page.locator(".wb-chart:visible")).to_contain_text("registers per thread")
    open_tab(page, "Python")


def test_a_heat_map_is_legible_in_the_dark_theme(page):
    type_into(page, "items_per_thread", "8, 16")
    open_tab(page, "Chart")
    chart = page.locator(".wb-chart:visible")
    expect(chart.get_by_text("items_per_thread")).to_have_css("fill", "rgb(255, 255, 255)")
    fills = chart.locator("text").evaluate_all("all => all.map(t => getComputedStyle(t).fill)")
    assert "rgb(0, 0, 0)" in fills  # on the bright cells
    open_tab(page, "Python")
    type_into(page, "items_per_thread", "16")


def test_changing_the_store_algorithm_changes_the_tables_and_the_export(page, folder):
    for algorithm, sectors, shared in [
        ("DIRECT", "32", "0"),
        ("WARP_TRANSPOSE_TIMESLICED", "4", "2,112"),
    ]:
        hold(page, "store_algorithm", algorithm)
        expect(cell(page, "bandwidth", "Sectors")).to_have_text(sectors)
        expect(cell(page, "occupancy", "Shared")).to_have_text(shared)

    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    table = wb.read_csv(download.value.path())
    assert table[["store_algorithm", "status", "shared_bytes"]].to_numpy().tolist() == [
        ["WARP_TRANSPOSE_TIMESLICED", "ok", 2112]
    ]
    assert table["origin"][0] in ("recorded", "measured")
    assert table["time_ms"][0] > 0

    page.get_by_role("button", name="Save to data/").click()
    expect(page.locator(".wb-explorer")).to_contain_text("Saved as")
    (saved,) = (folder / "data").glob("block_store_*.csv")
    assert wb.read_csv(saved).equals(table)


def test_a_label_stays_text(page):
    label = "<img src=x onerror=alert(1)> $x$"
    page.get_by_placeholder("name to pin as").fill(label)
    page.get_by_role("button", name="Pin", exact=True).click()
    expect(page.locator(".wb-pins")).to_contain_text(label)
    assert page.locator(".wb-explorer img").count() == 0
    page.locator(".wb-pins button").click()
    expect(page.locator(".wb-pins")).to_have_count(0)


def test_varying_the_scan_algorithm(page):
    open_primitive(page, "block_scan", 3)
    for algorithm, barriers in [("RAKING", "3"), ("WARP_SCANS", "2")]:
        hold(page, "scan_algorithm", algorithm)
        expect(cell(page, "bandwidth", "Barriers")).to_have_text(barriers)
    type_into(page, "block_threads", "100")
    expect(page.locator(".wb-bandwidth")).to_contain_text("WARP_SCANS needs whole warps")


def test_varying_the_rank_algorithm(page):
    open_primitive(page, "block_rank", 6)
    shared = {}
    for algorithm in ("BASIC", "MATCH"):
        hold(page, "rank_algorithm", algorithm)
        shared[algorithm] = int(cell(page, "occupancy", "Shared").inner_text().replace(",", ""))
    assert shared["BASIC"] > 2 * 256 * 32 > 8 * shared["MATCH"]


def test_stop_ends_a_sweep(page):
    open_primitive(page, "thread_load", 7)
    type_into(page, "items_per_thread", " ".join(map(str, range(1, 61))))
    expect(page.locator(".wb-status")).to_contain_text("of 420 rows")
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.locator(".wb-status")).to_contain_text("Stopped")
    expect(page.locator(".wb-bandwidth tbody tr").last).to_contain_text("stopped")
    expect(page.get_by_role("button", name="Run", exact=True)).to_be_enabled()
