import numpy as np
import pandas as pd
import pytest

from fairkit.plotting import DisparityDisplay, PowerDisplay
from fairkit.studies.bidding import StudyDesign, analyze, simulate_responses


def test_medians_and_the_ais_disparity_are_drawn_where_they_belong():
    analysis = analyze(simulate_responses(StudyDesign.builtin(), n_participants=60, random_state=0))
    display = DisparityDisplay.from_analysis(analysis, "dd_phase1_counterfactual")
    summary = analysis.summary.loc["dd_phase1_counterfactual"]
    for lines, column in ((display.medians_, "median"), (display.references_, "ai")):
        heights = {arm: line.get_ydata()[0] for arm, line in lines.items()}
        assert heights == pytest.approx(summary[column].dropna().to_dict())
    assert "simulated" in display.ax_.get_title()
    assert "control" not in DisparityDisplay.from_analysis(analysis, "aid_above").medians_


def test_far_outliers_are_counted_and_odd_samples_are_drawn():
    values = {"$a$": [*np.linspace(-1, 1, 20), 500], "constant": [0.0] * 5, "empty": [np.nan]}
    display = DisparityDisplay(values).plot()
    display.figure_.canvas.draw()
    assert display.ax_.get_ylim()[1] < 2
    assert display.ax_.get_xlabel().startswith("1 far outlier")
    with pytest.raises(ValueError, match="finite values"):
        DisparityDisplay({"empty": []}).plot()


def test_power_has_a_line_per_test():
    power = pd.DataFrame({"n_participants": [50, 100], "power": [0.4, 0.9]})
    power = power.assign(measure="aid_above", test="weighted", term="bias", ci_low=0, ci_high=1)
    line = PowerDisplay.from_result(power).lines_["aid_above", "weighted", "bias"]
    assert line.get_xydata().tolist() == [[50, 0.4], [100, 0.9]]
    with pytest.raises(ValueError, match="lacks 'power'"):
        PowerDisplay.from_result(power.drop(columns="power"))
