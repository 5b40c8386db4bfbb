import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist

from fairkit.stats import closest_pairs, coarsened_exact_matching, matching_balance

RULES = {"treatment": "t", "bins": {"size": 3, "score": [0.0]}, "exact": "room"}


@pytest.fixture
def homes():
    rng = np.random.default_rng(0)
    size, room = rng.normal(size=400), rng.choice(["entire", "private", "NA"], 400)
    treated = rng.random(400) < 0.3 + 0.2 * np.sign(size) + 0.1 * (room == "entire")
    columns = {"t": treated, "size": size, "score": rng.normal(size=400), "room": room}
    return pd.DataFrame(columns, index=[f"home {number}" for number in rng.permutation(400)])


def test_bins_are_closed_on_the_left():
    data = pd.DataFrame({"x": [0, 1.9, 2, 4, -50, 50], "t": [1, 0, 1, 0, 0, 1]})
    by_cuts = coarsened_exact_matching(data, treatment="t", bins={"x": [2]})
    assert by_cuts["subclass"].tolist() == [1, 1, 2, 2, 1, 2]
    by_count = coarsened_exact_matching(data.head(4), treatment="t", bins={"x": 2})
    assert by_count["subclass"].tolist() == [1, 1, 2, 2]


def test_row_order_and_labels_do_not_matter(homes):
    expected = coarsened_exact_matching(homes, **RULES)
    other = homes.iloc[::-1].assign(t=homes["t"].map({True: "a", False: "b"}))
    matches = coarsened_exact_matching(other, treated="a", **RULES)
    assert_frame_equal(matches.loc[homes.index], expected)
    assert_frame_equal(matching_balance(other, matches), matching_balance(homes, expected))


def test_sturges(homes):
    named, counted = (
        coarsened_exact_matching(homes, treatment="t", bins={"size": rule})
        for rule in ("sturges", 10)
    )
    assert_frame_equal(named, counted)


def test_quantile_bins(homes):
    quartiles = homes["size"].quantile([0.25, 0.5, 0.75]).tolist()
    named, listed = (
        coarsened_exact_matching(homes, treatment="t", bins={"size": rule})
        for rule in ("q4", quartiles)
    )
    assert_frame_equal(named, listed)


def test_balance(homes):
    matches = coarsened_exact_matching(homes, **RULES)
    balance = matching_balance(homes, matches)
    assert list(balance.index) == ["size", "score", "room=NA", "room=entire", "room=private"]
    assert_allclose(balance["smd_after"].iloc[2:], 0, atol=1e-12)

    treated, controls = homes[homes["t"]], homes[~homes["t"]]
    before = [part["size"].mean() for part in (treated, controls)]
    after = [np.average(p["size"], weights=matches["weight"][p.index]) for p in (treated, controls)]
    expected = [[a, b, (a - b) / treated["size"].std()] for a, b in (before, after)]
    assert_allclose(balance.loc["size"], np.ravel(expected))
    share, other = ((part["room"] == "entire").mean() for part in (treated, controls))
    smd = (share - other) / np.sqrt(share * (1 - share))
    assert_allclose(balance.loc["room=entire", "smd_before"], smd)


def test_balance_of_a_constant_is_zero(homes):
    matches = coarsened_exact_matching(homes, **RULES)
    balance = matching_balance(homes.assign(n=0.1, city="x"), matches, covariates=["n", "city"])
    assert (balance[["smd_before", "smd_after"]] == 0).all(axis=None)


def all_distances(homes, matches):
    points = homes[["size", "score"]] / homes[["size", "score"]].std()
    stratum = matches["subclass"].to_numpy(dtype=float, na_value=np.nan)
    t = homes["t"].to_numpy()
    distances = np.where(stratum[t, None] == stratum[~t], cdist(points[t], points[~t]), np.inf)
    return distances, homes.index[t], homes.index[~t]


@pytest.mark.parametrize("rules", [RULES, {"treatment": "t", "bins": {"size": 1, "score": 1}}])
def test_pairs_are_those_of_brute_force(homes, rules):
    matches = coarsened_exact_matching(homes, **rules)
    distances, treated, controls = all_distances(homes, matches)
    nearest = dict(zip(treated, controls[distances.argmin(axis=1)], strict=True))
    reused = closest_pairs(homes, matches, replace=True)
    assert len(reused) == (matches["matched"] & homes["t"]).sum()
    assert reused["control"].tolist() == reused["treated"].map(nearest).tolist()

    expected = []
    while np.isfinite(distances.min()):
        i, j = np.unravel_index(distances.argmin(), distances.shape)
        expected.append((treated[i], controls[j], distances[i, j]))
        distances[i], distances[:, j] = np.inf, np.inf
    expected = pd.DataFrame(expected, columns=["treated", "control", "distance"])
    assert_frame_equal(closest_pairs(homes, matches).drop(columns="subclass"), expected)


def test_pairs_among_ties(homes):
    homes[["size", "score"]] = homes[["size", "score"]].round()
    matches = coarsened_exact_matching(homes, **RULES)
    pairs = closest_pairs(homes, matches)
    assert pairs["treated"].is_unique and pairs["control"].is_unique
    assert len(pairs) == pd.crosstab(matches["subclass"], homes["t"]).min(axis=1).sum()
    # No two rows are closer to each other than each is to its own partner.
    distances, treated, controls = all_distances(homes, matches)
    own = [
        pairs.set_index(side)["distance"].reindex(rows, fill_value=np.inf).to_numpy()
        for side, rows in (("treated", treated), ("control", controls))
    ]
    assert (distances >= np.minimum.outer(*own) - 1e-12).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"treatment": "room", "exact": None}, "must have two values"),
        ({"treatment": "arm"}, "Say which is treated"),
        ({"treatment": "arm", "treated": "c"}, "treated cannot be 'c'"),
        ({"bins": None, "exact": None}, "nothing to match on"),
        ({"bins": ["size"]}, "bins must map columns"),
        ({"bins": {"size": 0}}, r"bins\['size'\].*got 0"),
        ({"bins": {"size": 2.5}}, "whole number"),
        ({"bins": {"size": [1, np.nan]}}, "list of cut points"),
        ({"bins": {"arm": 2}}, "'arm' must hold numbers"),
        ({"bins": {"gappy": 2}}, "'gappy' is missing in 1 of 400"),
        ({"exact": ["room", "size"]}, "'size' is named more than once"),
        ({"exact": "arm"}, "No rows match"),
    ],
)
def test_errors(homes, arguments, message):
    homes = homes.assign(arm=np.where(homes["t"], "a", "b"), gappy=homes["size"].shift())
    with pytest.raises(ValueError, match=message):
        coarsened_exact_matching(homes, **{**RULES, **arguments})


def test_matches_must_belong_to_the_data(homes):
    matches = coarsened_exact_matching(homes, treatment="t", bins={"size": 2})
    with pytest.raises(ValueError, match="not on the index of data"):
        matching_balance(homes.iloc[::-1], matches)
    with pytest.raises(ValueError, match="'room' is not numeric"):
        closest_pairs(homes, matches, covariates=["size", "room"])
    matches.attrs.clear()
    with pytest.raises(ValueError, match="give treatment and covariates"):
        closest_pairs(homes, matches)
