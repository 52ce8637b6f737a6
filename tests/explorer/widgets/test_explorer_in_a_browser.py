"""A user's session in JupyterLab. The tests share one page, and run in this order."""

import itertools
import os
import re

import pytest
from jupyter_lab import (
    BROWSER,
    browser_page,
    command,
    field,
    kernel,
    output_of_cell,
    run_cell,
    run_notebook,
    serve,
    start_cell,
    wait_until_finished,
)
from playwright.sync_api import expect

import workbench as wb

pytestmark = [
    pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs Chromium"),
    pytest.mark.xdist_group("browser"),
]

# The tour's code cells. Tests put their own code in the last.
EXPLORER, TABLE, FASTEST, SCRATCH = 1, 3, 4, 6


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


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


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


def test_nothing_overlaps_in_a_narrow_window(page):
    page.set_viewport_size({"width": 1024, "height": 1600})
    page.wait_for_function("document.querySelector('.wb-explorer').clientWidth < 700")
    spilling = "all => all.filter(box => box.scrollWidth > box.clientWidth + 1).length"
    assert page.locator(".wb-explorer, .wb-actions, .wb-status").evaluate_all(spilling) == 0
    parts = page.locator(".wb-status, .wb-actions :is(button, input), .wb-field")
    boxes = parts.evaluate_all("all => all.map(part => part.getBoundingClientRect().toJSON())")
    assert len(boxes) > 15
    for a, b in itertools.combinations(boxes, 2):
        assert any(p["right"] <= q["left"] or p["bottom"] <= q["top"] for p, q in ((a, b), (b, a)))
    page.set_viewport_size({"width": 1280, "height": 1600})


def test_keys_work_within_the_widget(page):
    cells = "jupyterapp.shell.currentWidget.content.widgets.map(cell => cell.model.type)"
    before = page.evaluate(cells)
    page.locator(".wb-bandwidth tbody tr").first.click()
    for focused in (field(page, "gpu").locator("select"), page.locator("[role=tab]").first):
        for key in "mb":  # To JupyterLab: make it Markdown, and add a cell.
            focused.press(key)
    assert page.evaluate(cells) == before

    selected = page.locator(".wb-bandwidth .wb-selected")
    selected.press("ArrowDown")
    expect(selected).to_contain_text("STRIPED")
    expect(selected).to_be_focused()
    page.keyboard.press("ArrowUp")
    expect(page.locator(".wb-panels:not(.wb-faded *) h4").first).to_contain_text("DIRECT")
    page.locator("[title='Next warp']").first.press("Enter")
    expect(page.locator(".wb-cost").first).to_contain_text("Warp 1,")
    page.keyboard.press("Enter")
    expect(page.locator(".wb-cost").first).to_contain_text("Warp 2,")

    page.locator(".wb-timeline [data-action]").nth(5).click()  # It cannot take the focus.
    expect(page.locator(".wb-cost").first).to_contain_text("Warp 5,")
    page.keyboard.press("m")
    assert page.evaluate(cells) == before


def test_the_chart_has_a_legend_and_marks_the_selected_row(page):
    open_tab(page, "Chart")
    chart = page.locator(".wb-chart:visible")
    expect(chart).to_contain_text(re.compile("fastest.*slower.*noise.*selected row", re.DOTALL))
    page.locator(".wb-bandwidth tr", has_text="STRIPED").click()
    page.wait_for_function(
        """() => {
             const name = [...document.querySelectorAll(".wb-chart text")]
               .find(text => text.textContent === "STRIPED").getBoundingClientRect();
             const mark = document.querySelector(".wb-chart [style*='stroke: #e8731a']")
               .getBoundingClientRect();
             return mark.top < name.top && name.bottom < mark.bottom;
           }"""
    )


def test_unticking_vary_holds_the_default_or_the_last_held_value(page):
    vary, menu = (field(page, "store_algorithm").locator(each) for each in ("input", "select"))
    vary.uncheck()
    expect(menu).to_have_value("WARP_TRANSPOSE")
    hold(page, "store_algorithm", "STRIPED")
    for shown in ("(varied)", "STRIPED", "(varied)"):
        vary.click()
        expect(menu).to_have_value(shown)
    wait_until_finished(page, 6)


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
    expect(page.locator(".wb-bandwidth tbody tr")).to_have_count(12)
    if "Recorded on" in page.locator(".wb-explorer").inner_text():  # It needs no compile.
        page.get_by_role("button", name="Stop", exact=True).click(force=True)
    open_tab(page, "Chart")
    chart = page.locator(".wb-chart:visible")
    expect(chart.get_by_text("items_per_thread")).to_have_css("fill", "rgb(255, 255, 255)")
    fills = chart.locator("text").evaluate_all("all => all.map(t => getComputedStyle(t).fill)")
    assert "rgb(0, 0, 0)" in fills  # on the bright cells
    open_tab(page, "Python")
    field(page, "items_per_thread").locator("input[type=checkbox]").uncheck()
    expect(field(page, "items_per_thread").locator("input[type=text]")).to_have_value("16")


def test_changing_the_store_algorithm_changes_the_tables_and_the_export(page, folder):
    for algorithm, sectors, shared in [
        ("DIRECT", "32", "0"),
        ("WARP_TRANSPOSE_TIMESLICED", "4", "2,112"),
    ]:
        hold(page, "store_algorithm", algorithm)
        expect(cell(page, "bandwidth", "Sectors")).to_have_text(sectors)
        expect(cell(page, "occupancy", "Shared")).to_have_text(shared)

    with page.expect_download() as download:
        press(page, "Download CSV")
    table = wb.read_csv(download.value.path())
    assert table[["store_algorithm", "status", "shared_bytes"]].to_numpy().tolist() == [
        ["WARP_TRANSPOSE_TIMESLICED", "ok", 2112]
    ]
    assert table["origin"][0] in ("recorded", "measured")
    assert table["time_ms"][0] > 0

    press(page, "Save to data/")
    expect(page.locator(".wb-explorer")).to_contain_text("Saved as data/block_store_")
    (saved,) = (folder / "data").glob("block_store_*.csv")
    assert wb.read_csv(saved).equals(table)


def test_a_view_that_is_not_recorded_offers_the_nearest_that_is(page):
    if "Recorded on" not in page.locator(".wb-explorer").inner_text():
        pytest.skip("a GPU measures every view")
    expect(field(page, "items_per_thread")).to_contain_text(re.compile("recorded: .*4, 8, .*32"))
    expect(field(page, "store_algorithm")).to_contain_text("recorded: all")
    expect(page.locator(".wb-offer")).to_have_count(0)
    type_into(page, "items_per_thread", "7")
    expect(page.locator(".wb-offer")).to_contain_text("items_per_thread 8")
    assert "no fastest one" in run_cell(page, FASTEST)

    page.locator(".wb-offer button").click()
    expect(page.locator(".wb-bandwidth .wb-meter")).to_be_visible()
    expect(field(page, "items_per_thread").locator("input[type=text]")).to_have_value("8")
    expect(page.locator(".wb-offer")).to_have_count(0)


def test_pinned_runs_show_their_own_held_values(page):
    for items in ("8", "16"):
        open_tab(page, "Python")
        type_into(page, "items_per_thread", items)
        expect(page.locator(".wb-tab-contents")).to_contain_text(f"items_per_thread={items},")
        wait_until_finished(page, 1)
        press(page, "Pin")
    rows = page.locator(".wb-tab-contents .wb-bandwidth tbody tr")
    expect(rows.locator("td:nth-child(2)")).to_have_text(["8", "16"])
    for left in (1, 0):
        page.locator(".wb-pins button").first.click()
        expect(page.locator(".wb-pins button")).to_have_count(left)


def test_a_label_stays_text(page):
    label = "<img src=x onerror=alert(1)> $x$"
    page.get_by_placeholder("name to pin as").fill(label)
    press(page, "Pin")
    expect(page.locator(".wb-pins")).to_contain_text(label)
    assert page.locator(".wb-explorer img").count() == 0
    page.locator(".wb-pins button").click()
    expect(page.locator(".wb-pins")).to_have_count(0)


def test_varying_the_scan_algorithm(page):
    open_primitive(page, "block_scan", 3)
    for algorithm, barriers in [("RAKING", "3"), ("WARP_SCANS", "2")]:
        hold(page, "scan_algorithm", algorithm)
        expect(cell(page, "bandwidth", "Barriers")).to_have_text(barriers)
    press(page, "Pin")
    open_tab(page, "Python")
    assert "scan_algorithm" in run_cell(page, TABLE)
    assert "SCAN_ALGORITHM = wb::ScanAlgorithm::WARP_SCANS" in run_cell(page, FASTEST)
    type_into(page, "block_threads", "100")
    expect(page.locator(".wb-bandwidth")).to_contain_text("WARP_SCANS needs whole warps")


def test_varying_the_rank_algorithm(page):
    open_primitive(page, "block_rank", 6)
    shared = {}
    for algorithm in ("BASIC", "MATCH"):
        hold(page, "rank_algorithm", algorithm)
        shared[algorithm] = int(cell(page, "occupancy", "Shared").inner_text().replace(",", ""))
    assert shared["BASIC"] > 2 * 256 * 32 > 8 * shared["MATCH"]


def test_the_note_on_pinned_runs_gives_each_its_own_figure(page):
    press(page, "Pin")
    pinned = page.locator(".wb-tab-contents")
    expect(pinned).to_contain_text(re.compile(r"In block_scan, [^.]* 16 times"))
    expect(pinned).to_contain_text(re.compile(r"In block_rank, [^.]* 8 times"))


def test_the_memory_tab_is_of_the_compiled_kernel(page):
    open_tab(page, "Memory")
    hold(page, "rank_algorithm", "BASIC")
    panels = page.locator(".wb-panels")
    expect(panels).to_contain_text("nvcc removes the load at block/rank_packed.cuh")
    expect(panels.locator("h4")).to_contain_text("kernel block_rank")
    expect(page.locator(".wb-cost")).to_contain_text("No bank conflict")


# Its rows of over 1,000 items last until they are stopped, and use no processor meanwhile.
OWN_KERNEL = """
import time
import numpy as np
kernel = keys = "another"
explorer = wb.explore(
    wb.Kernel(
        '''extern "C" __global__ void twice(const uint64_t* in, uint64_t* out, int64_t size) {
          static_assert(!Policy::BROKEN, "as asked");
          const int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < size) out[i] = 2 * in[i];
        }''',
        "twice",
        lambda items: time.sleep(600 * (items.size > 1000)) or 2 * items,
        parameters={"broken": False},
        dtype="uint64",
    ),
    keys=np.arange(512, dtype="uint64"),
    items_per_thread=1,
    block_threads=1024,
    timeout=600,
    broken=bool,
)
explorer
"""


def test_a_failed_row_opens_its_message_and_hides_no_other(page):
    run_cell(page, EXPLORER, OWN_KERNEL)
    wait_until_finished(page, 2)
    page.locator(".wb-beside select").select_option("broken True")
    expect(page.locator(".wb-panels section")).to_contain_text(["8 sectors", "no trace"])
    page.locator(".wb-bandwidth summary").click()
    expect(page.locator(".wb-bandwidth .wb-selected .wb-problem")).to_be_visible()
    expect(page.locator(".wb-bandwidth .wb-problem")).to_contain_text("as asked")
    page.locator(".wb-bandwidth tbody tr").first.click()


def test_a_wide_word_is_one_box_for_its_lane(page):
    expect(page.locator(".wb-panels:not(.wb-faded *) .wb-lane text")).to_have_text(
        [str(lane) for lane in range(32)]
    )


def test_the_python_tab_reproduces_a_row_of_ones_own_kernel_and_keys(page):
    open_tab(page, "Python")
    code = page.locator(".wb-tab-contents pre", has_text="broken=False").inner_text()
    same = "['primitive', 'distribution', 'status', 'source_hash']"
    check = f"print('same:', table[{same}].equals(explorer.table[{same}][:1]))"
    assert "same: True" in run_cell(page, SCRATCH, f"{code}\n{check}")


def test_stop_ends_a_sweep(page):
    field(page, "broken").locator("select").select_option("False")
    field(page, "keys").locator("select").select_option("(generated)")
    type_into(page, "size", "512, 1024, 2048")
    expect(page.locator(".wb-status")).to_have_text("Running: 1 of 3 rows")
    press(page, "Stop")
    expect(page.locator(".wb-status")).to_have_text("Stopped: 1 of 3 rows, 2 missing")
    expect(page.locator(".wb-bandwidth tbody tr").last).to_contain_text("stopped")


def test_the_export_of_a_stopped_run_marks_what_is_missing(page):
    with page.expect_download() as download:
        press(page, "Download CSV")
    expect(page.locator(".wb-explorer")).to_contain_text("marks 2 of its 3 rows")
    table = wb.read_csv(download.value.path())
    assert table["detail"].str.startswith("missing").tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("use", "status"),
    [
        (lambda page: press(page, "Stop"), "Stopped"),
        (lambda page: type_into(page, "size", "512"), "Finished"),
    ],
    ids=["stop", "change"],
)
def test_a_control_acts_or_says_why_not_while_a_cell_waits(page, use, status):
    press(page, "Run")
    expect(page.locator(".wb-status")).to_contain_text("Running")
    start_cell(page, SCRATCH, f"print('to be', '{status}'); explorer.wait();")
    expect(page.locator(".jp-OutputArea-output", has_text=f"to be {status}")).to_be_attached()
    use(page)
    acted, busy = page.locator(".wb-status", has_text=status), page.locator(".wb-busy:visible")
    expect(acted.or_(busy)).to_be_visible()
    kernel(page, "interrupt")
    output_of_cell(page, SCRATCH)
    expect(acted).to_be_visible()
    expect(busy).to_have_count(0)


def test_the_sorts_timeline_is_legible_and_names_its_kernel(page):
    run = "lessons.run('sort', strategy='ONESWEEP')"
    run_cell(page, TABLE, f"from workbench.explorer import lessons\n{run}.memory()")
    picture = page.locator(".wb-panels", has_text="kernel onesweep")
    expect(picture).to_contain_text("nvcc merges the increments")
    sides = "all => all.map(cell => cell.getBoundingClientRect()).flatMap(b => [b.width, b.height])"
    assert min(picture.locator(".wb-timeline [data-action]").evaluate_all(sides)) >= 7


def test_the_digits_of_a_table_are_a_picture(page):
    run_cell(page, FASTEST, "import pandas\nlessons.digits(pandas.DataFrame({'age': range(4)}))")
    expect(page.locator(".wb-chart", has_text="age (int64)")).to_contain_text("2.00")


def test_after_a_restart_during_a_run_the_widget_says_that_it_is_not_live(page):
    type_into(page, "size", "512, 1024")
    expect(page.locator(".wb-status")).to_have_text("Running: 1 of 2 rows")
    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    expect(page.locator(".wb-gone")).to_be_hidden()
    kernel(page, "restart")
    expect(page.locator(".wb-gone")).to_be_visible()
    expect(page.locator(".wb-status")).to_be_hidden()


def test_a_reopened_notebook_has_its_tables_and_pictures(page):
    page.reload()
    expect(page.locator(".wb-bandwidth tbody tr")).to_have_count(2)
    expect(page.locator(".wb-gone")).to_be_visible()
    expect(page.locator(".wb-panels", has_text="kernel onesweep")).to_be_visible()
    expect(page.get_by_text("model not found")).to_have_count(0)
