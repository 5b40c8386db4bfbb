import io

import pytest

from fairkit.plotting import LendingDisplay
from fairkit.simulation import Firm, LendingEcosystem


def run(*firms):
    return LendingEcosystem(firms).run(3, 4, random_state=0)


def test_lines_are_the_summary():
    result = run(Firm(0.8, 0.9, name=r"_cash $\oops$"), Firm(0.6, 0.7))
    display = LendingDisplay.from_result(result, rate="approval")
    for firm, rows in result.summary.groupby("firm"):
        assert display.lines_[firm].get_ydata().tolist() == rows["parity_gap"].tolist()
    dashed = display.axes_[0].lines[-1]
    system = result.summary.query("firm == 'ecosystem'")
    assert dashed.get_linestyle() == "--"
    assert dashed.get_ydata().tolist() == system["approval_protected"].tolist()
    assert "cash" in display.axes_[-1].get_legend().get_texts()[0].get_text()
    display.figure_.savefig(io.BytesIO())  # a name read as mathematics would raise


def test_many_firms_go_unnamed():
    display = LendingDisplay.from_result(run(*[Firm(0.8, 0.9)] * 7))
    assert (list(display.lines_), len(display.background)) == (["ecosystem"], 7)


def test_scenarios_are_compared():
    results = {"strict": run(Firm(0.8, 0.9)), "lenient": run(Firm(0.5, 0.9))}
    assert list(LendingDisplay.from_results(results).lines_) == ["strict", "lenient"]
    with pytest.raises(ValueError, match="For 'strict', firm cannot be 'bank'"):
        LendingDisplay.from_results(results, firm="bank")
    with pytest.raises(ValueError, match="got a DataFrame"):
        LendingDisplay.from_result(results["strict"].summary)
