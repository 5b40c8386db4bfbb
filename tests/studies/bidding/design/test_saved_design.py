import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare

from fairkit.studies.bidding import TREATMENTS, StudyDesign

DESIGN = StudyDesign.builtin()


def test_a_design_comes_back_from_its_file(tmp_path):
    design = replace(DESIGN, city="São Paulo", notes=("A note.",), bonus_ratio=100)
    design.save(tmp_path / "design.json")
    document = json.loads((tmp_path / "design.json").read_bytes())
    assert (document["version"], document["city"]) == (1, "São Paulo")
    # As an editor on Windows would save it.
    (tmp_path / "design.json").write_text(json.dumps(document, indent=4), "utf-8-sig", None, "\r\n")
    loaded = StudyDesign.load(tmp_path / "design.json")
    assert loaded == design != DESIGN
    assert loaded.fingerprint == design.fingerprint != DESIGN.fingerprint
    pd.testing.assert_frame_equal(loaded.tasks, design.tasks)
    pd.testing.assert_frame_equal(loaded.features, design.features)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format version 2.*Upgrade"),
        ("fairkit bidding design", "a list", "is JSON, but not a design file"),
        ("{", "", "is not a design file"),
        ('"L02"', '"L01"', "'L01' is given twice"),
        ('"budget": 200.0', '"budget": Infinity', "L01.budget must be a finite"),
        ('"budget": 200.0', '"budget": -1', "L01.budget must be greater than 0"),
        ('"budget"', '"Budget"', "L01.budget is missing"),
        ('"superhost": false', '"superhost": "false"', "L01.superhost must be true or false"),
        ('"superhost": false', '"superhost": true', "phase 1 lacks a cell"),
        ('"bedrooms": 1,', '"bedrooms": null,', "L01.features.bedrooms must be"),
        ('"base_value": ', '"base_value": 1', "does not add up"),
        ('"reward_share": 0.5', '"reward_share": 50', "reward_share must be"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, message):
    path = tmp_path / "design.json"
    DESIGN.save(path)
    path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")
    with pytest.raises(ValueError, match=f"design.json .*{message}"):
        StudyDesign.load(path)


def test_assignment_is_random_and_balanced_after_every_arrival():
    arms = DESIGN.assign(678, random_state=0)
    so_far = pd.get_dummies(arms).cumsum()
    assert set(so_far) == set(TREATMENTS) and (so_far.max(axis=1) - so_far.min(axis=1)).max() == 1
    assert chisquare(list(Counter(arms[::5]).values())).pvalue > 0.001
    counts = {"control": 2, "low_bias": 1, "high_bias": 2, "high_bias_explained": 2}
    counts["low_bias_explained"] = 1
    drawn = {DESIGN.assign_next(counts, random_state=seed) for seed in range(30)}
    assert drawn == {"low_bias", "low_bias_explained"}


def test_orders_are_random_and_keep_each_pair_adjacent():
    rng = np.random.default_rng(0)
    orders = np.array([DESIGN.draw_tasks(random_state=rng) for _ in range(1000)])

    def of(column):
        return DESIGN.tasks.loc[orders.ravel(), column].to_numpy().reshape(-1, 10)

    assert (of("phase").reshape(-1, 20) == [1] * 10 + [2] * 10).all()
    rows, first = np.arange(2000), of("counterfactual").argmax(axis=1)
    assert (of("pair")[rows, first] == of("pair")[rows, first + 1]).all()
    cells = 4 * (of("host_race") == "Black") + 2 * of("many_beds") + of("superhost")
    assert (np.sort(cells[~of("counterfactual")].reshape(-1, 8)) == np.arange(8)).all()
    assert set(orders.ravel()) == set(DESIGN.tasks.index)
    for drawn, n_values in ((first, 9), (of("host_race")[rows, first], 2)):
        counts = list(Counter(drawn).values())
        assert len(counts) == n_values and chisquare(counts).pvalue > 0.001


def test_advice_is_shown_in_phase_1_only_and_never_in_the_control():
    assert DESIGN.advice("control").isna().all()
    shown = DESIGN.advice("high_bias_explained").dropna()
    assert shown.to_dict() == DESIGN.tasks.query("phase == 1")["high_bias"].to_dict()


def test_the_reward_is_half_the_saving_and_the_bonus_one_200th():
    design = replace(DESIGN, tasks=DESIGN.tasks.assign(budget=200.0, asking_price=120.0))
    assert design.reward(["L01"] * 4, [119.99, 120, 150, 200]).tolist() == [0, 40, 25, 0]
    assert design.reward("L01", 150) == 25
    assert [design.bonus(total) for total in (0, 200, 201, 577)] == [0, 1, 1.01, 2.89]
    with pytest.raises(ValueError, match="bid must be a number from 0 to 200; got 201"):
        design.reward("L01", 201)
    with pytest.raises(ValueError, match="listing cannot be 'L99'"):
        design.reward("L99", 100)
