"""Headers of more than one row are neither rows nor classes."""

import pytest

from naively import DataError, read
from naively.io.source import LAST, open_data

BODY = "".join(f"{900 + n},{n % 5}.5,{'ab'[n % 2]},{'pq'[n % 2]}\n" for n in range(40))
NAMES = ["id", "size", "kind", "y"]


@pytest.mark.parametrize(
    "head",
    [
        "id,size,kind,y\n,Response,Response,Response\n",
        "id,size,kind,y\n,cm,,\n",
        "id,size,kind,y\n,$,-,\n",
        "id,size,kind,y\nint,float,str,str\n",
        "id,size,kind,y\nid,How tall?,Which?,Why?\n" + ",".join(['{"ImportId":"Q"}'] * 4) + "\n",
        "id,size,,y\n,Open-Ended Response,kind,Response\n",
        ",X1,X2,Y\nid,size,kind,y\n",
        "V1,V2,V3,V4\nid,size,kind,y\n",
        "person,person,answer,answer\nid,size,kind,y\n",
        "Survey of 2024\n\nid,size,kind,y\nnumber,cm,,\n",
    ],
)
def test_extra_rows_are_passed_over(head, save):
    frame = read(save(head + BODY))
    assert (frame.columns, frame.height, frame.row(0)) == (NAMES, 40, (900, 0.5, "a", "p"))


def test_tick_boxes_are_named_by_their_options(save):
    frame = read(save("id,Pets?,,y\n,Cat,Dog,Response\n" + "1,Cat,,p\n2,,Dog,q\n3,Cat,Dog,q\n" * 5))
    assert (frame.columns, frame.height) == (["id", "Pets?", "Dog", "y"], 15)


@pytest.mark.parametrize("row", [",,rare,p", ",,,", "?,?,rare,odd", ",1.5,rare,odd", ",,rare,"])
def test_an_unusual_first_row_is_data(row, save):
    assert read(save(f"id,size,kind,y\n{row}\n{BODY}")).height == 40 + (row != ",,,")


def test_a_slip_in_the_first_row_is_reported(save):
    with pytest.raises(DataError, match='line 2: "big" in column "size"'):
        read(save(f"id,size,kind,y\n1,big,a,p\n{BODY}"))


def test_the_row_with_the_target_has_the_names(save):
    with open_data(save(",X1,X2,Y\nid,size,kind,late\n" + BODY), target="Y") as source:
        assert (source.names, source.rows) == (["id", "X1", "X2"], 40)


def test_header_means_one_row(save):
    assert read(save("a,b\nResponse,Response\nx,y\n"), header=True).height == 2


@pytest.mark.parametrize("rows", ["string,discrete,a b,continuous\nmeta,,class\n", "s,d,d,c\nm,,c,\n"])
def test_orange_types_and_roles_are_obeyed(rows, save):
    text = "name,doors,kind,price\n" + rows + "n1,2,a,1.5\nn2,4,b,?\nn3,?,a,3\n"
    with open_data(save(text.replace(",", "\t")), target=LAST) as source:
        assert source.target == "kind"
        assert source.sample(9).features.to_dict(as_series=False) == {
            "doors": ["2", "4", None],
            "price": [1.5, None, 3],
        }


def test_orange_without_roles(save):
    assert read(save("a\tb\nc\td\n\t\n1\tx\n2\ty\n")).rows() == [(1, "x"), (2, "y")]


def test_single_letters_are_not_orange_rows(save):
    assert read(save("cap,odour\nc,s\nc,m\nd,s\n"), header=None).height == 3
