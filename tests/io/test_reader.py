import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from credcov.core.errors import InputError
from credcov.io import file as file_module
from credcov.io import formats
from credcov.io.file import TableFile


@pytest.fixture
def read(tmp_path):
    def read(content, *expected, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return TableFile(path, **options).read(*expected)

    return read


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


EQUIVALENT_FILES = {
    "clean": "name,x,n\nNA,1.5,3\n007,-2.25,1200\nb,,5\n",
    "no last line end": "name,x,n\nNA,1.5,3\n007,-2.25,1200\nb,NA,5",
    "tabs": "name\tx\tn\nNA\t1.5\t3\n007\t-2.25\t1200\nb\t\t5\n",
    "bars": "name|x|n\nNA|1.5|3\n007|-2.25|1200\nb|n/a|5\n",
    "aligned": "name     x     n\nNA     1.5     3\n007  -2.25  1200 \n  b     NA     5\n",
    "R": '"name" "x" "n"\n"1" "NA" 1.5 3\n"2" "007" -2.25 1200\n"3" "b" NA 5\n',
    "pandas": ",name,x,n\n0,NA,1.5,3.0\n1,007,-2.25,1200.0\n2,b,,5.0\n",
    "decimal commas": "name;x;n\nNA;1,5;3\n007;−2,25;1.200\nb;;5\n",
    "thousands": 'name,x,n\nNA,1.5,3\n007,-2.25,"1,200"\nb,,5\n',
    "Windows": "\ufeffname,x,n\r\nNA,1.5,3\r\n007,-2.25,1200\r\nb,,5\r\n",
    "padded": ' Name , X , N \n NA , 1.5 , 3\n"007", "-2.25", 1200\nb , , 5\n',
    "empty rows": "\nname,x,n\nNA,1.5,3\n\n,,\n  \n007,-2.25,1200\nb,,5\n\n",
    "title": "Survey, by site\n\nname,x,n\nNA,1.5,3\n007,-2.25,1200\nb,,5\n",
    "padded title": "Survey,,\nname,x,n\nNA,1.5,3\n007,-2.25,1200\nb,,5\n",
    "comments": "# from a; b\n# 1 2 3\nname,x,n\nNA,1.5,3\n007,-2.25,1200\nb,,5\n",
    "declared": "sep=;\nname;x;n\nNA;1.5;3\n007;-2.25;1200\nb;;5\n",
    "last separator": "name,x,n,\nNA,1.5,3,\n007,-2.25,1200,\nb,,5,\n",
    "margins": "name,x,n\nNA,1.5,3\n007,-2.25,1200\nb,,5\nAll,-0.75,1208\n",
    "leading totals": "name,x,n\nTotal,-0.75,1208\nNA,1.5,3\n007,-2.25,1200\nb,,5\n",
    "Stan": "# a = 1\n" * 300 + "name,x,n\n# b\n# 1, 1, 1\nNA,1.5,3\n007,-2.25,1200\nb,,5\n#\n",
    "inner comments": "name,x,n\n# day 1\nNA,1.5,3\n007,-2.25,1200\n# day 2\nb,,5\n",
    "totals": "name,x,n\nNA,1.5,3\n007,-2.25,1200\nb,,5\nTotal,-0.75,1208\n",
}


def assert_expected_table(table):
    assert table.read_labels("name").to_pylist() == ["NA", "007", "b"]
    np.testing.assert_array_equal(table.read_numbers("x"), [1.5, -2.25, np.nan])
    assert table.read_counts("n").tolist() == [3, 1200, 5]


@pytest.mark.parametrize("expected", [(), ("x", "n")])
@pytest.mark.parametrize("form", EQUIVALENT_FILES)
def test_equivalent_text_files(read, form, expected):
    assert_expected_table(read(EQUIVALENT_FILES[form], *expected))


def test_parquet_and_workbook(tmp_path):
    rows = [["NA", 1.5, 3], ["007", -2.25, 1200], ["b", None, 5]]
    frame = pd.DataFrame(rows, columns=["name", "x", "n"])
    frame.astype({"name": "category", "n": "int32"}).to_parquet(tmp_path / "a.parquet")
    assert_expected_table(TableFile(tmp_path / "a.parquet").read())
    shifted = [[], [None, "Survey"], *([None, *row] for row in [list(frame), *rows])]
    assert_expected_table(
        TableFile(write_workbook(tmp_path / "a.XLSX", data=shifted, empty=[])).read()
    )


def test_sheets_are_chosen_by_column_or_option(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx", notes=[["read me"]], data=[["x"], [1], [], ["#DIV/0!"]]
    )
    with pytest.raises(InputError, match="'notes', 'data'; choose one with --sheet"):
        TableFile(path).read()
    with pytest.raises(InputError, match="no sheet 'other'"):
        TableFile(path, sheet="other").read()
    assert TableFile(path, sheet="Data").read().names == ["x"]
    with pytest.raises(InputError, match="sheet 'data', row 4, column 'x': '#DIV/0!'"):
        TableFile(path).read("x").read_numbers("x")


def test_without_a_header(read):
    assert read("a,3\nb,4\n").read_counts("2").tolist() == [3, 4]
    assert read("1,14\n2,5\n").read_counts("2").tolist() == [14, 5]
    assert read("5\n").read_counts("1").tolist() == [5]
    assert read("NA\n1\n2\n").read_labels("1").to_pylist() == ["NA", "1", "2"]
    assert read("oak\nash\noak\n").read_labels("1").to_pylist() == ["oak", "ash", "oak"]
    assert read("oak\nash\n", header=False).read_labels("1").to_pylist() == ["oak", "ash"]
    assert read("oak\nash\n", header=True).read_labels("1").to_pylist() == ["ash"]


def test_one_column_is_not_split(read):
    assert read("x\n1,5\n2,25\n", "x").read_numbers("x").tolist() == [1.5, 2.25]
    assert read("id\nOTU 1\nOTU 2\n", "id").read_labels("id").to_pylist() == ["OTU 1", "OTU 2"]
    assert len(read("Pica pica\nParus major\nPica pica\n").names) == 1
    assert read("taxon,n\na;b,1\na;c,2\n").read_labels("taxon").to_pylist() == ["a;b", "a;c"]


def test_labels(read):
    table = read('s,t\n"a\nb",1\ne\u0301,1\n\u00e9,1\n,1\ntotal,1\n', "s")
    assert table.read_labels("s").to_pylist() == ["a\nb", "é", "é", None, "total"]


@pytest.mark.parametrize(
    ("footer", "label"),
    [
        ("Total,11\nSpecies richness,5", "Total"),
        ("Total,12", "Total"),
        ("Subtotal,11\nf,4\ng,2\nSubtotal,6", "Subtotal"),
        ("Mean,2.2\nSD,1.8\nTotal,11", "Mean"),
    ],
)
def test_summary_rows_are_rejected(read, footer, label):
    counts = "s,n\na,5\nb,3\nc,1\nd,1\ne,1\n"
    with pytest.raises(InputError, match=f"row 7: '{label}' seems to sum up"):
        read(counts + footer)
    assert read(counts + "Total individuals,11").read_counts("n").sum() == 11
    assert len(read(counts + "total,2\nmean,4")) == 7


def test_a_row_that_numbers_the_columns_may_be_a_header(read):
    content = "site,1,2,3\na,5,3,0\nb,4,9,1\n"
    with pytest.raises(InputError, match="--no-header"):
        read(content, "2")
    assert read(content, "2", header=True).read_counts("2").tolist() == [3, 9]
    assert read(content, "2", header=False).read_counts("2").tolist() == [1, 5, 4]


def test_header_of_years(read):
    assert read("name,2019\na,3\nb,4\n", "2019").read_counts("2019").tolist() == [3, 4]


def test_encoding_option(read):
    content = "größe\tn\n1\t2\n".encode("utf-16")
    with pytest.raises(InputError, match=r"not UTF-8 text.*--encoding"):
        read(content)
    assert read(content, encoding="utf-16").read_numbers("Größe").tolist() == [1]
    with pytest.raises(InputError, match="unknown encoding"):
        read(content, encoding="morse")


@pytest.mark.parametrize(
    ("content", "method", "column", "message"),
    [
        ("", "numbers", "x", "has no data"),
        ("x,y\n", "numbers", "x", "no data below the header"),
        ("x,y\n1,2\n", "numbers", "z", "no column 'z'; its columns are 'x', 'y'"),
        ("x,x\n1,2\n", "numbers", "x", "2 columns named 'x'"),
        ("T\n\nx,y\n1,2\n\n3 kg,4\n", "numbers", "x", "row 6, column 'x': '3 kg' is not a number"),
        ("x\nabc\n3\n4\n", "counts", "x", "row 2, column 'x': 'abc' is not a number"),
        ("x\n1\ninf\n", "numbers", "x", "row 3.*not a finite number"),
        ("x\n1\n-2\n", "counts", "x", "row 3.*'-2' is negative"),
        ("x\n1\n2.5\n", "counts", "x", "row 3.*'2.5' is not a whole number"),
        ("x\n1\n1e30\n", "counts", "x", "row 3.*limit"),
        ("s,x\na,1\nb,\n", "counts", "x", "row 3.*an empty cell is not a count"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "numbers", "x", "row 3: 3 cells where other rows have 2"),
        ("x,y\n1,2\n3\n6,7\n", "numbers", "x", "row 3: 1 cell where"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "numbers", "x", "header has 2 cells"),
        ('s\na\n"b\nc\nd\n', "labels", "s", "row 3: a quotation mark"),
        ('s\na\n"\nb\n"\n', "labels", "s", "row 3: a quotation mark.*joins"),
        (",kind\n0,oak\n1,oak\n", "labels", "2", "--no-header"),
        ("x;y\n1.5;1\n2,5;1\n3.5;1\n", "numbers", "x", "row 3.*with a decimal point"),
        ("x;y\n1.234;1\n7;1\n", "numbers", "x", "row 2.*--decimal"),
        ("x\ty\n1,234\t1\n7\t1\n", "numbers", "x", "row 2.*--decimal"),
        ("1,5\n2,25\n", "numbers", "1", "--separator none"),
        ("id\nOTU 1\nOTU 2\n", "labels", "1", "--separator none"),
        ("oak\nash\nelm\n", "labels", "1", "--no-header"),
    ],
)
def test_messages_name_the_cause(read, content, method, column, message):
    with pytest.raises(InputError, match=f"(?s)data.csv.*{message}"):
        getattr(read(content, column), f"read_{method}")(column)


def test_options_resolve_ambiguities(read):
    assert read("x;y\n1.234;1\n", decimal=",").read_numbers("x").tolist() == [1234]
    assert read("x;y\n1.234;1\n", decimal=".").read_numbers("x").tolist() == [1.234]
    assert read("1,5\n2,25\n", separator="none").read_numbers("1").tolist() == [1.5, 2.25]
    assert read("1,5\n2,25\n", separator=",").read_numbers("1").tolist() == [1, 2]
    assert read("x\n-Inf\n").read_numbers("x", infinite=True).tolist() == [-np.inf]


def test_unreadable_files(tmp_path, read, monkeypatch):
    for name in ("a.parquet", "a.xlsx"):
        (tmp_path / name).write_text("x\n1\n")
        with pytest.raises(InputError, match="not a readable"):
            TableFile(tmp_path / name).read()
    with pytest.raises(InputError, match="No such file"):
        TableFile(tmp_path / "missing.csv").read()
    with pytest.raises(InputError, match="not a regular file"):
        TableFile(tmp_path).read()
    monkeypatch.setattr(file_module, "MAX_MEGABYTES", 1)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read("1\n" * 600_000)


def test_an_error_below_the_head_has_its_row_number(read):
    with pytest.raises(InputError, match="row 5003, column 'y': 'oops'"):
        read("x,y\n" + "1,2\n" * 5000 + "\n3,oops\n").read_numbers("y")


@given(
    values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    form=st.sampled_from([(",", "."), ("\t", "."), (" ", "."), (";", ","), ("\t", ",")]),
)
def test_numbers_round_trip(tmp_path_factory, values, form):
    separator, decimal = form
    path = tmp_path_factory.mktemp("reader") / "data.txt"
    frame = pd.DataFrame({"x": values, "y": 0.5})
    frame.to_csv(path, sep=separator, decimal=decimal, index=False)
    assert TableFile(path).read("x").read_numbers("x").tolist() == values


def test_a_table_wider_than_the_head(read):
    header = ",".join(f"s{j}" for j in range(300))
    table = read(f"{header}\n{'1,' * 299}7\n{'2,' * 299}8\n")
    assert table.read_counts("s299").tolist() == [7, 8]


def test_limits_on_cells_and_columns(tmp_path, read, monkeypatch):
    with pytest.raises(InputError, match="limit of 20,000 columns"):
        read("1," * 20_001)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="max 100000000"):
        TableFile(tmp_path / "a.xlsx").read()
    pd.DataFrame({"x": [1, 2], "y": 3}).to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(formats, "MAX_PARQUET_CELLS", 3)
    with pytest.raises(InputError, match="limit of 3 cells"):
        TableFile(tmp_path / "a.parquet").read()


def test_values_are_numbers_or_categories(read):
    table = read("x,arm,treated\n1.5,None,TRUE\n\nNA,b,false\n2,NA,\n3,b,True\n")
    np.testing.assert_array_equal(table.read_values("x"), [1.5, np.nan, 2, 3])
    arm, treated = table.read_values("arm"), table.read_values("treated")
    assert (arm.categories.tolist(), arm.codes.tolist()) == (["None", "b"], [0, 1, -1, 1])
    assert (treated.categories.tolist(), treated.codes.tolist()) == ([False, True], [1, 0, -1, 1])
    assert list(table.row_numbers) == [2, 4, 5, 6]
    with pytest.raises(InputError, match="row 3, column 'x': '2o' is not a number"):
        read("x\n1\n2o\n3\n").read_values("x")


@pytest.mark.parametrize("separator", [",", ", "])  # parsed by Arrow and by csv
def test_unquoted_na_is_missing_and_quoted_na_is_a_label(read, separator):
    rows = ['"","s"', '"1","A"', '"2",NA', '"3","NA"', '"4","a ""NA"" b"', '"5",NAB']
    table = read("\n".join(rows).replace(",", separator), "s")
    labels = table.read_labels("s", na_is_missing=True)
    assert labels.to_pylist() == ["A", None, "NA", 'a "NA" b', "NAB"]


def test_missing_values_keep_their_rows(read):
    np.testing.assert_array_equal(read('x\n1\nNA\n"NA"\n').read_numbers("x"), [1, np.nan, np.nan])


@pytest.mark.parametrize(
    ("content", "row_number"),
    [
        ("s,n\na,2\nb,1\n,3\n", 4),
        ("s,n\na,12\nb,5\nc,1\nd,1\ne,2\nGesamt,21\n", 7),
        ("n\n12\n5\n1\n1\n2\n21\n", 7),
        ("s,a,b\nx,9,1\ny,4,8\nboth,13,9\n", 4),
    ],
)
def test_a_total_with_an_unknown_label_is_rejected(read, content, row_number):
    with pytest.raises(InputError, match=f"row {row_number}: the last row is the sum"):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "s,n\na,1\nb,1\nc,1\nd,1\ne,4\n",
        "s,n\na,12\nb,5\nc,1\nd,1\ne,2\nall,20\n",
        "s,a,b\nw,9,1\nx,4,8\ny,7,1\nz,20,9\n",
    ],
)
def test_a_last_row_of_data_is_kept(read, content):
    assert len(read(content)) == content.count("\n") - 1


def test_a_number_sign_may_start_a_label(read):
    assert read("s,n\n#a,1\n# 2,5\n").read_labels("s").to_pylist() == ["#a", "# 2"]


def test_stata_file(tmp_path):
    path = tmp_path / "a.dta"
    frame = pd.DataFrame({"name": ["NA", "007", "b"], "x": [1.5, -2.25, None], "n": [3, 1200, 5]})
    labels = {"arm": {0: "control"}}
    frame.assign(arm=[0, 1, None]).to_stata(path, write_index=False, value_labels=labels)
    table = TableFile(path).read()
    assert_expected_table(table)
    assert table.read_labels("arm").to_pylist() == ["control", "1.0", None]
    content = path.read_bytes()
    for size in range(0, len(content) - 100, 37):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match=r"a\.dta"):
            TableFile(path).read()


def test_a_merged_cell_fills_its_rows(tmp_path):
    book = openpyxl.Workbook()
    rows = [[], ["Survey"], ["arm", "x"], ["A", 1], [None, 2], ["B", 4], [None, 8], [None, 9]]
    for row in rows:
        book.active.append([None, *row])
    for cells in ("B2:C2", "B4:B5", "B6:B7", "A1:A3", "H1:H9"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert TableFile(tmp_path / "a.xlsx").read().read_labels("arm").to_pylist() == [*"AABB", None]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.RDS", "is an R data file"),
        ("a.sav", "is an SPSS file"),
        ("a.csv.gz", "is a compressed file"),
        ("a.bin", "does not read its format"),
    ],
)
def test_an_unsupported_format_is_named(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"\x1f\x8b\x08\x00")
    with pytest.raises(InputError, match=message):
        TableFile(tmp_path / name).read()
