import pandas as pd
import pytest

from fairkit.reports import summarize
from fairkit.simulation.market import DirectedPolicy, ReviewMarket

SMALL = ("simulate", "market", "--lifetime", 6, "--arrivals", 30, "--periods", 30)


def test_it_writes_what_the_library_computes(cli, tmp_path):
    done = cli(
        *SMALL,
        *("--policy", "Directed, ranked_stake", "--threshold-d", 0.1),
        *("--taste-penalty", 0.2, "--ex-ante", -1, 0.2, "--seed", 4, "--out", tmp_path),
    )
    assert done.status == 0
    answer = done.out.splitlines()[0]
    assert answer.startswith("Under random (uniform) matching, a minority worker's welfare")
    assert "ranked-stake closes the gap by" in answer
    assert "30 periods" in done.err
    expected = ReviewMarket(lifetime=6, taste_penalty=0.2).compare(
        [DirectedPolicy(threshold_discriminating=0.1), "ranked-stake"], 30, 30, 4
    )
    written = pd.read_csv(tmp_path / "market.csv", index_col="policy")
    pd.testing.assert_frame_equal(written, expected.summary)
    assert len(pd.read_csv(tmp_path / "welfare.csv")) == 4
    for name in ("market.png", "exact.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("always::fairkit.FairnessWarning")
def test_a_market_without_bias_or_assumption_1_still_runs(cli, tmp_path):
    done = cli(
        *SMALL, "--discriminating-share", 0, "--ex-ante", -1, -0.3, "--quiet", "--out", tmp_path
    )
    assert done.status == 0
    assert [line[:20] for line in done.err.splitlines()] == [
        "Warning: Assumption ",
        "Warning: Uniform mat",
    ]
    assert "no gap to close" in done.out.splitlines()[0]
    assert "nan" not in done.out


def test_a_policy_that_changes_nothing_is_named():
    market = ReviewMarket(lifetime=6, discriminating_share=1)
    answer = summarize(market.compare(["uniform", "ranked"], 30, 30, 0)).splitlines()[0]
    assert answer.endswith("In the simulation, ranked is not shown to change the gap.")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--policy", "rankd"), "Did you mean 'ranked'"),
        (("--minority-share", 30), "--minority-share must be"),
        (("--ex-post", 1, -1), "--ex-post takes two numbers, the lower first"),
        (("--threshold-d", 0), "--threshold-d must be"),
        (("--arrivals", 10**10), "the limit is 10,000,000"),
    ],
)
def test_bad_input_is_one_line(cli, tmp_path, arguments, words):
    done = cli(*SMALL, *arguments, "--out", tmp_path)
    assert done.status == 2
    assert words in done.err
    assert done.err.count("\n") == 1
