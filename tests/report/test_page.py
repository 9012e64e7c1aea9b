"""The report page: its content, and its behaviour in a real browser."""

import json
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from credcov import Interval, Table, simulate
from credcov.report.export import write_items
from credcov.report.generic_plots import plot_measure
from credcov.report.generic_tables import build_tables
from credcov.report.page import VISIBLE_ROW_COUNT, build_section, render_page

CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
NUMBERS = ["1,200 (3)", "–", "-∞", "9.5 (0.1)", "10⁴", "-2e-05"]


def test_the_headline_names_what_undercovers_and_the_worst_cell(build_study):
    study = build_study(rho=[0, 0.5], replicate_count=2000)
    headline = build_section(study, {}, {})["headline"]
    worst = study.summary.loc[study.summary["coverage"].idxmin()]
    assert list(headline["verdicts"].items())[:2] == [("undercovers", 2), ("liberal", 2)]
    assert sum(headline["verdicts"].values()) == 8
    assert headline["findings"][0] == "Cells that undercover: 2 of 2 for too short."
    assert f"coverage {worst['coverage']:.3f}" in headline["findings"][1]
    assert headline["findings"][1].split()[-6:] == [
        "too",
        "short",
        "at",
        "rho",
        "=",
        f"{worst['rho']:g}.",
    ]


def test_joint_coverage_is_not_the_worst_cell():
    def fit_intervals(data):
        return {"beta": {"wald": Interval(data - 1.96, data + 1.96)}}

    result = simulate(
        truths={"normal": lambda rng, n: (rng.normal(size=10), {"beta": [0.0] * 10})},
        methods={"a": fit_intervals},
        n=[1],
        replicates=100,
    )
    headline = build_section(result._study_summary, {}, {})["headline"]
    assert headline["verdicts"] == {"inconclusive": 10}
    assert "beta[" in headline["findings"][1]
    assert "undercovers in 1 of 1 further cell" in headline["findings"][2]
    assert result.plot().legends[0].get_texts()[0].get_text() == "a"


def test_the_headline_does_not_pass_an_inconclusive_study(build_study):
    headline = build_section(build_study(["a"], replicate_count=3), {}, {})["headline"]
    assert "inconclusive in 1 of 1 cell" in headline["findings"][0]


def test_the_headline_counts_each_failed_or_warned_replicate_once():
    def fit_unreliably(data):
        if data[0] > 0:
            warnings.warn("careful", stacklevel=1)
        if data[1] > 0:
            raise ValueError("common" if data[2] < 1 else "rare")
        return {"x": Interval(-1, 1), "y": Interval(-1, 1)}

    result = simulate(
        truths={"normal": lambda rng, n: (rng.normal(size=n), {"x": 0, "y": 0})},
        methods={"a": fit_unreliably},
        n=[3],
        replicates=40,
    )
    failed_count, warned_count = result.summary.loc[0, ["failed", "warned"]]
    failures, warned = build_section(result._study_summary, {}, {})["headline"]["problems"]
    assert f": {failed_count}, in 1 cell" in failures and "ValueError: common" in failures
    assert f": {warned_count}, in 1 cell" in warned and "careful”" in warned


@pytest.fixture(scope="module")
def page(build_study, special_labels, tmp_path_factory):
    directory, sections = tmp_path_factory.mktemp("page"), []
    large = build_study(a=range(15), b=range(10), replicate_count=200)
    special = build_study(special_labels, n=[10, 20])
    numbers = Table("Numbers", ["x"], [[number] for number in NUMBERS])
    for name, study, items in (
        ("large", large, {"numbers": numbers}),
        (special_labels[0], special, {"coverage": plot_measure(special)}),
    ):
        items = (build_tables(study) | items).items()
        written = write_items(items, Path("results"), Path("figures"), directory)
        provenance = {"study": name, "configuration": {"methods": {name: {"setting": name}}}}
        sections.append(build_section(study, written.items, provenance))
    sections[0]["figures"].append("figures/deleted.png")
    sections[1] |= {
        "out_of_date": "The last run failed.",
        "errors": ["A report failed.\nTraceback"],
    }
    (directory / "sections.json").write_text(json.dumps(sections, allow_nan=False))
    (directory / "report.html").write_text(render_page(sections, directory))
    return directory / "report.html"


@pytest.mark.slow
def test_stored_sections_render_without_pandas_or_matplotlib(page):
    code = (
        "import json, pathlib, sys; from credcov.report.page import render_page;"
        "html = render_page(json.load(open('sections.json')), pathlib.Path());"
        "assert html == open('report.html').read();"
        "assert not {'pandas', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=page.parent, check=True)
    assert '<meta name="generator" content="credcov">' in page.read_text()


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and chromedriver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*CHROMIUM_FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium does not start as root otherwise
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield driver


def open_page(driver, page, width=1280):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    driver.get(page.as_uri())


def find_table(driver, caption):
    return driver.find_element("xpath", f"//details[starts-with(summary, '{caption}')]")


def read_column(driver, table, index):
    script = "return [...arguments[0].querySelectorAll(arguments[1])].map(td => td.textContent)"
    return driver.execute_script(script, table, f"tbody td:nth-child({index + 1})")


@pytest.mark.slow
class TestInBrowser:
    @pytest.mark.parametrize("width", [1280, 375])
    def test_the_page_opens_on_the_answer_and_fits(self, driver, page, special_labels, width):
        open_page(driver, page, width)
        answer = driver.find_element("css selector", ".overview .answer")
        assert "Cells that undercover: 150 of 150 for too short." in answer.text
        assert answer.rect["y"] + answer.rect["height"] < 800
        overview = driver.find_element("css selector", ".overview").text
        assert special_labels[0] in overview and "The last run failed." in overview
        assert "A report failed." in overview and "Traceback" not in overview
        assert driver.execute_script("return document.documentElement.scrollWidth") <= width
        assert driver.execute_script("return performance.getEntriesByType('resource')") == []
        assert driver.get_log("browser") == []

    def test_figures_have_captions(self, driver, page):
        open_page(driver, page)
        image = driver.find_element("tag name", "img")
        assert (
            driver.execute_script(
                "const [image] = arguments; image.loading = 'eager';"
                "return image.decode().then(() => image.naturalWidth)",
                image,
            )
            > 0
        )
        assert driver.find_element("tag name", "figcaption").text.startswith("Coverage against n")
        assert "figures/deleted.png is missing" in driver.find_element("tag name", "main").text

    def test_sorting_and_filtering_reach_every_row(self, driver, page):
        open_page(driver, page)
        table = find_table(driver, "Coverage (")
        assert len(read_column(driver, table, 0)) == VISIBLE_ROW_COUNT
        heading = table.find_element("xpath", ".//th/button[text()='a']")
        heading.click()
        heading.click()
        assert read_column(driver, table, 0)[0] == "14"
        table.find_element("xpath", ".//button[text()='Show all']").click()
        assert len(read_column(driver, table, 0)) == 300
        verdicts = table.find_element("css selector", "select[aria-label='Filter verdict']")
        Select(verdicts).select_by_visible_text("undercovers")
        assert read_column(driver, table, 2) == ["too_short"] * 150
        assert len(table.find_elements("css selector", "td.adverse")) == 150
        table.find_element("tag name", "input").send_keys("EXACT")
        assert table.find_element("css selector", "[role=status]").text == "0 of 300 rows"

    def test_numbers_sort_by_value(self, driver, page):
        open_page(driver, page)
        table = find_table(driver, "Numbers")
        table.find_element("tag name", "summary").click()
        WebDriverWait(table, 30).until(
            lambda t: t.find_element("css selector", "th button")
        ).click()
        assert read_column(driver, table, 0) == [NUMBERS[index] for index in (2, 5, 3, 0, 4, 1)]
