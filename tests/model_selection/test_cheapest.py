import numpy as np
import pytest

from fairkit import FairnessWarning
from fairkit.model_selection import cheapest_within


def results(costs, **folds):
    table = {"mean_test_cost": -np.array(costs)}
    for key, scores in folds.items():
        table[f"mean_test_{key}"] = np.mean(scores, axis=1)
        table |= {f"split{i}_test_{key}": fold for i, fold in enumerate(np.transpose(scores))}
    return table


def test_the_cheapest_within_the_tolerance():
    table = results([1, 3, 2, np.nan], fairness=[[-0.3], [0.0], [-0.05], [0.0]])
    assert [cheapest_within(tolerance)(table) for tolerance in (0.01, 0.05, 0.5)] == [1, 2, 0]


def test_a_signed_scorers_noise_cancels():
    assert (
        cheapest_within(0.02)(results([1, 2, 3], fairness=[[0.1, 0.1], [0.1, -0.1], [0, 0]])) == 1
    )


def test_several_scorers_must_all_be_within():
    table = results([1, 2, 3], tpr=[[0], [0.2], [0]], fpr=[[-0.2], [0], [0]])
    assert cheapest_within(0.1, fairness=["tpr", "fpr"])(table) == 2


def test_with_none_it_takes_the_fairest_and_states_the_floor():
    table = results([1, 2], fairness=[[-0.3, -0.2], [-0.02, -0.04]])
    with pytest.warns(
        FairnessWarning, match=r"0\.030.*0\.03 on five folds.*0\.019.*protected_group"
    ):
        assert cheapest_within(0.01)(table) == 1


def test_errors():
    with pytest.raises(ValueError, match="Did you mean 'fair'"):
        cheapest_within(0.1)(results([1], fair=[[0]]))
    with pytest.raises(ValueError, match="error_score='raise'"):
        cheapest_within(0.1)(results([np.nan], fairness=[[0]]))
    with pytest.raises(ValueError, match="tolerance"):
        cheapest_within(-1)
