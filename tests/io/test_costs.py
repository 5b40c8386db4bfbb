import pytest

from fairkit._io.costs import read_costs


@pytest.mark.parametrize("labels", [("yes", "no"), ("1", "0")])
@pytest.mark.parametrize("first", ["decision", "action", "", "Costs of lending\ndecision"])
def test_no_row_of_costs_is_taken_for_the_header(first, labels, tmp_path):
    rows = "approve,0,1\nreview,0.2,0.3\ndecline,0,0\n"
    (tmp_path / "costs.csv").write_text(f"{first},{','.join(labels)}\n{rows}")
    amounts = {"approve": (0, 1), "review": (0.2, 0.3), "decline": (0, 0)}
    expected = {name: dict(zip(labels, own, strict=True)) for name, own in amounts.items()}
    assert read_costs(tmp_path / "costs.csv") == expected
