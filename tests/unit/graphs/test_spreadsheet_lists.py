"""Lists of cities and edges as spreadsheets save them."""

import openpyxl
import pytest

from moportfolio import InputError, graphs

CITIES = "name,x,y\nA,0,0\nB,3,0\nC,3,4\nD,0,4\n"


@pytest.fixture
def read_csv(tmp_path):
    def write_and_read(text, problem="tour"):
        (path := tmp_path / "input.csv").write_text(text, encoding="utf-8")
        return graphs.read(path, problem)

    return write_and_read


@pytest.mark.parametrize(
    ("rows", "expected_labels"),
    [
        ("Total,6,8\n", "A B C D"),
        ("Sum:,6,8\nAverage,1.5,2\n", "A B C D"),
        ("Max,9,1\n", "A B C D Max"),
    ],
)
def test_read_skips_final_statistic_row(read_csv, rows, expected_labels):
    assert read_csv(CITIES + rows).labels == tuple(expected_labels.split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CITIES + "Total,7,7\n", 'line 6: "Total" may be a city'),
        (",A,B,Total\nA,0,3,3\nB,3,0,3\nTotal,3,3,6\n", 'line 4: "Total" may be a node'),
        ("from,to,km,One way\na,b,5,yes\nb,c,7,no\na,c,2,no\n", "marked oneway"),
    ],
)
def test_read_rejects_ambiguous_tour(read_csv, text, message):
    with pytest.raises(InputError, match=message):
        read_csv(text)


@pytest.mark.parametrize(
    "header", ["stop_lat,stop_lon", "GPS Latitude,GPS Longitude", "Breitengrad,Längengrad"]
)
def test_degrees_under_longer_headings(read_csv, header):
    cities = read_csv(f"name,{header}\nA,60,0.5\nB,60,1.5\n")
    # One degree of longitude at 60 degrees north is 55.6 km.
    assert graphs.solve("tour", cities).value == pytest.approx(2 * 55.6, abs=0.1)


def test_read_accepts_row_number_column_headed_with_hash(read_csv):
    graph = read_csv("#,from,to,weight\n1,a,b,5\n2,b,c,7\n", "cut")
    assert (graph.labels, graph.weights.tolist()) == (("a", "b", "c"), [5, 7])


def test_read_edge_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Roads"], [], ["from", "to", "km"], ["a, north", "b", 1.125], ["b", "c", 2]):
        workbook.active.append(row)
    workbook.save(path := tmp_path / "roads.xlsx")
    graph = graphs.read(path, "cut")
    assert (graph.labels, graph.weights.tolist()) == (("a, north", "b", "c"), [1.125, 2])
