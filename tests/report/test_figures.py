import io
from copy import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from credcov import InputError, Table, style
from credcov.report.export import write_items
from credcov.report.generic_plots import KINDS, plan_figures, plot_measure

pytestmark = pytest.mark.filterwarnings("error")


def get_texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]


def get_lines(figure, label):
    return [line for axes in figure.axes for line in axes.lines if line.get_label() == label]


def get_drawn_values(figure, kind):
    if kind == "heatmap":
        return np.concatenate([i.get_array().compressed() for a in figure.axes for i in a.images])
    lines = get_lines(figure, "exact") + get_lines(figure, "too short")
    values = np.concatenate([line.get_data()[kind != "dot"] for line in lines])
    return values[::2] if kind == "nested_loop" else values


@pytest.mark.parametrize("kind", KINDS)
def test_every_cell_is_drawn(build_study, kind):
    study = build_study(rho=[0, 0.5], n=[10, 20], parameters=["a", "b"])
    figure = plot_measure(study, "rmse", kind=kind)
    assert sorted(get_drawn_values(figure, kind)) == sorted(study.summary["rmse"])
    assert figure.caption.startswith("RMSE ") and figure.caption.endswith(".")


def test_a_heat_map_cell_lies_under_its_labels(build_study):
    study = build_study(rho=[0.9, 0, 0.5])
    axes = plot_measure(study, "bias", kind="heatmap").axes[0]
    positions = {text.get_text(): text.get_position() for text in axes.texts}
    for row in study.summary.itertuples():
        column, line = positions[row.method.replace("_", " ")][0], positions[f"{row.rho:g}"][1]
        assert axes.images[0].get_array()[int(line), int(column)] == row.bias


@pytest.mark.parametrize(
    ("design", "expected"),
    [
        ({"rho": [0, 0.5]}, "in each scenario"),
        ({"rho": [0, 0.5], "n": [10, 20, 40]}, "against n, with a panel for each rho"),
        ({"rho": range(6), "n": [10, 20]}, "against rho, with a panel for each n"),
        ({"levels": [level / 21 for level in range(1, 21)]}, "against level"),
        ({"a": range(4), "b": range(4), "c": range(4)}, "The bands under the plot"),
        ({"a": range(13), "b": range(13)}, "in every scenario (normal"),
    ],
)
def test_the_default_kind_follows_the_design(build_study, design, expected):
    assert expected in plot_measure(build_study(replicate_count=10, **design)).caption


def test_with_one_n_the_rivals_share_a_panel(build_study):
    (axes,) = plot_measure(build_study()).axes
    assert axes.get_xlabel() == "coverage"
    assert {"exact", "too short"} <= set(get_texts(axes))


def test_a_method_keeps_its_colour(build_study):
    study = build_study(["a", "b", "c"], rho=[0, 0.5], n=[10, 20])
    figures = [
        plot_measure(study, "coverage"),
        plot_measure(study, "bias", kind="nested_loop", method=["b", "c"]),
        plot_measure(study, "size", x="n", method="c"),
        plan_figures(study, None)["size_coverage"](),
    ]
    assert {get_lines(figure, "c")[0].get_color() for figure in figures} == {style.COLOURS[2]}


@pytest.mark.parametrize("kind", [*KINDS, "size_coverage"])
def test_infinite_and_missing_values_are_reported_in_the_figure(build_study, kind):
    study = build_study(["a", "b", "c"], rho=[0, 0.5], n=[10, 20])
    study.summary.loc[[0, 1], "size_mean"] = np.inf, np.nan
    study.summary.loc[study.summary["method"] == "c", "size_mean"] = np.nan
    figure = (
        plot_measure(study, "size", kind=kind)
        if kind in KINDS
        else plan_figures(study, None)[kind]()
    )
    figure.draw_without_rendering()
    for phrase in ("infinite in 1 cell", "undefined in 1 cell", "no mean size for c"):
        assert phrase in figure.caption and phrase in " ".join(figure.get_suptitle().split())


def test_zip_plots_say_which_cells_they_show(build_study, read_replicates):
    figure = plan_figures(build_study(rho=range(4), n=[10, 20, 30]), read_replicates)["zip"]()
    assert "Of 24 cells, these are the 12 with the lowest coverage" in figure.get_suptitle()
    assert all("too short" in " ".join(axes.get_title().split()) for axes in figure.axes)


@pytest.mark.parametrize("kind", KINDS)
def test_existing_axes_are_used_and_settings_are_unchanged(build_study, kind):
    settings, figure = dict(matplotlib.rcParams), Figure(layout="constrained")
    axes = figure.subplots(1, 2)
    assert plot_measure(build_study(n=[10, 20]), kind=kind, ax=axes[1]) is figure
    figure.draw_without_rendering()
    assert axes[1].has_data() and not axes[0].has_data()
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "coverge"}, "no row has the measure 'coverge'; this study has coverage"),
        ({"measure": "power"}, "no row has the measure 'power'"),
        ({"kind": "pie"}, "kind must be one of line, dot, nested_loop, heatmap; got 'pie'"),
        ({"x": "errors"}, "this selection has n; got x='errors'"),
        ({"x": "n", "kind": "dot"}, "x applies to kind='line' only"),
        ({"panels": "size"}, "panels must be among"),
        ({"colour": "red"}, "cannot select by 'colour'"),
        ({"n": 11}, "no row has n=11; the values include 10, 20"),
        (
            {"x": "n", "ax": Figure().subplots()},
            "needs 2 panels, one for each errors, but ax has 1",
        ),
    ],
)
def test_messages(build_study, options, message):
    with pytest.raises(InputError, match=message):
        plot_measure(build_study(errors=["normal", "t"], n=[10, 20]), **options)


@pytest.mark.slow
def test_special_labels_are_drawn_literally(build_study, special_labels, read_replicates):
    study = build_study(special_labels, **{special_labels[1]: special_labels[:2]})
    figures = [plot_measure(study, kind=kind) for kind in KINDS[1:]]
    for figure in [*figures, plan_figures(study, read_replicates)["zip"]()]:
        figure.draw_without_rendering()
        assert any(r"\$\bad%" in text for text in get_texts(figure))
    assert len(figures[0].legends[0].get_texts()) == len(special_labels) + 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_single_cell_can_be_drawn(build_study, kind):
    study = build_study(["a"], replicate_count=1)
    plot_measure(study, kind=kind).draw_without_rendering()
    infinite = replace(study, summary=study.summary.assign(size_mean=np.inf))
    plot_measure(infinite, "size", kind=kind).draw_without_rendering()


def test_a_figure_displays_itself_and_saves_in_the_house_style():
    figure, _ = style.panels(1)
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    figure.savefig(buffer := io.BytesIO(), format="pdf")
    assert b"TrueType" in buffer.getvalue() or b"CIDFontType2" in buffer.getvalue()


@pytest.mark.slow
def test_a_failing_item_costs_no_other(tmp_path):
    invalid, (axes,) = style.panels(1)
    axes.set_title(r"$\unknown$")
    table = Table("caption", ["a"], [["1"]])
    items = [("a", lambda: 1 / 0), ("b", invalid), ("../c", table), ("../c", table), ("d", Figure)]
    written = write_items(items, tmp_path / "results", tmp_path / "figures")
    assert [error.split()[0] for error in written.errors] == ["'a'", "'b'"]
    assert sorted(path.name for path in tmp_path.glob("*/*")) == [
        *("%2E.%2Fc.md", "%2E.%2Fc.tex", "%2E.%2Fc_all.md", "%2E.%2Fc_all.tex", "d.pdf", "d.png")
    ]
