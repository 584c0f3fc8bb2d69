"""Numbers and tables as people type them, and masks as the command line writes them."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope.explorer.tables.typed_numbers import read_number, read_table
from headscope.models import HeadscopeError

TABLE = [[1, 0, 0], [0.25, 0.75, 0], [0.5, 0, 0.5]]
TENSOR = torch.tensor(TABLE)


@pytest.mark.parametrize(
    "text",
    [
        "1\t0\t0\n0.25\t0.75\t0\n0.5\t0\t0.5\n",
        "1\t\t\r\n0,25\t0,75\t\r\n0,5\t\t0,5\r\n",
        "\ufeffsep=;\nMy weights;;\n\n1;0;0\n0,25;0,75;0\n;;\n0,5;0;0,5",
        "My weights, by row\n1,0,0\n0.25,0.75,0\n0.5,0,0.5",
        '1,0,0\n"0,25","0,75",0\n"0,5",0,"0,5"',
        "1\n0.25 0.75\n0.5  0  0.5",
        "1\n0,25 0,75\n0,5 0 0,5",
        "1\n.25, .75\n.5, 0, .5",
        "100%\t0%\t0%\n25 %\t75 %\t0 %\n50%\t0%\t50%",
        "\tThe\tfat\tcat\nThe\t1\t0\t0\nfat\t0.25\t0.75\t0\ncat\t0.5\t0\t0.5",
        "\tThe\t2\t3\nThe\t1\t0\t0\n2\t0.25\t0.75\t0\n3\t0.5\t0\t0.5",
        "The\tfat\tcat\n1\t0\t0\n0.25\t0.75\t0\n0.5\t0\t0.5",
        ",0,1,2\n0,1,0,0\n1,0.25,0.75,0\n2,0.5,0,0.5",
        "\t1\t0\t0\t\n\t0.25\t0.75\t0\t\n\t0.5\t0\t0.5\t",
        'query \\ key,[0] a,"[1] ,",[2] 5\n[0] a,1,0,0\n"[1] ,",0.25,0.75,0\n[2] 5,0.5,0,0.5',
        "| | a | b | c |\n|-|:-:|-|-|\n| a | 1 | | |\n| b | .25 | .75 | |\n| c | .5 | 0 | .5 |",
        "```csv\n1,0,0\n0.25,0.75,0\n0.5,0,0.5\n```\n",
        "1,000;0;0\n0,250;0,750;0\n0,5;0;0,5",
        "     0     1    2\n0  1.00  0.00  0.0\n1  0.25  0.75  0.0\n2  0.50  0.00  0.5",
        str(TENSOR),
        str(TENSOR[None, None].double().requires_grad_() * 1),
        f"torch.Size([3, 3])\n{torch.nn.Parameter(TENSOR)}",
        str(TABLE),
        str(np.array(TABLE)),
        repr(np.array(TABLE, np.float32)),
        "tensor([[1.0e+00, 0.,\n 0.],\n [2.5e-01, 7.5E-01,\n 0.],\n [.5, 0., .5]], device='cuda')",
    ],
)
def test_a_table_reads_the_same_however_it_was_copied(text):
    assert_allclose([row + [0] * (3 - len(row)) for row in read_table(text).rows], TABLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no table"),
        ("The fat cat", "no table"),
        ("1\t0\n0.5\tnan", "Row 2, column 2 .* not a finite number"),
        ("1\t0\n0.5\t#DIV/0!\n1\t1", "Row 2, column 2"),
        (str(torch.tensor([[0, -torch.inf]])), "'-inf', not a finite number"),
        ("1,0,0\n#DIV/0!,1,0\n0,0,1", "Row 2, column 1"),
        ("1,#N/A,0\n0,1,0\n0,0,1", "Row 1, column 2"),
        ("1,0,0\nO.5,1,0\n0,0,1", "Row 2, column 1"),
        ("1\t2,500\n3\t4", "Row 1, column 2 .* two ways"),
        (str(torch.rand(99, 99)), "left out"),
        (str(torch.rand(2, 3, 3)), "several tables"),
    ],
)
def test_what_is_no_table_is_refused_with_the_cause(text, message):
    with pytest.raises(HeadscopeError, match=message):
        read_table(text)


def test_an_empty_row_of_a_square_table_is_a_row_of_zeros():
    assert read_table("1\t\t\n\t\t\n\t1\t\n").rows == [[1, 0, 0], [0, 0, 0], [0, 1, 0]]


def test_a_number_may_be_typed_in_any_usual_way():
    typed = [" −1", "0,5", "25%", "×2", "+1e-3", ".5"]
    assert [*map(read_number, typed)] == [-1, 0.5, 0.25, 2, 0.001, 0.5]
    for bad in ("", "nan", "inf", "1e999", "two", "1_0", "1.2.3"):
        with pytest.raises(HeadscopeError, match="not a finite number"):
            read_number(bad)
