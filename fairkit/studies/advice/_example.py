"""Working studies to start from, on simulated cases."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from fairkit._core.checks import check_choice
from fairkit._core.exceptions import InputError
from fairkit._io.writing import write_folder

EXAMPLES = ("loans", "factorial", "timing", "advisers")
_N_PAIRS, _N_SINGLE, _N_REVIEWS = 8, 64, 80
# For each topic of a review: a sentence, and the words of praise and of blame that can fill it.
_REMARKS = {
    "The room was {}.": (("spotless", "spacious"), ("dirty", "cramped")),
    "We found the staff {}.": (("friendly", "attentive"), ("rude", "slow")),
    "Breakfast was {}.": (("generous", "fresh"), ("cold", "overpriced")),
    "At night the street was {}.": (("quiet", "peaceful"), ("noisy", "crowded")),
    "The bed felt {}.": (("comfortable", "new"), ("lumpy", "damp")),
}


def create_study(folder: str | PathLike[str], *, example: str = "loans") -> Path:
    """Write an example study on simulated cases into a folder, and return its ``study.toml``.

    No file is ever replaced. Read more in the :doc:`guide </guides/own-study>`.

    Parameters
    ----------
    folder : path
        It is made if need be.
    example : {"loans", "factorial", "timing", "advisers"}, default="loans"
        Advice with and without an explanation; bias × explanation with a control; advice at once,
        on request or after one's own answer; or a model against an expert, within people, on texts.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from fairkit.studies.advice import create_study
    >>> create_study(mkdtemp()).name
    'study.toml'
    """
    check_choice("example", example, EXAMPLES)
    examples, rng = Path(__file__).with_name("examples"), np.random.default_rng(0)
    # An example has only the files in which it differs from the first.
    templates = [*sorted((examples / "loans").iterdir()), *sorted((examples / example).iterdir())]
    files: dict[str, Any] = {path.name: path.read_text("utf-8") for path in templates}
    biases = {"fair": 0.0, "biased": 1.0} if example == "factorial" else {"advice": 0.5}
    is_text = example == "advisers"
    files["cases.csv"] = _simulated_reviews(rng) if is_text else _simulated_loans(rng, biases)
    for name in files:
        if Path(folder, name).exists():
            raise InputError(f"{Path(folder, name)} exists already. Choose a new folder.")
    write_folder(folder, files, kind="study")
    return Path(folder, "study.toml")


def _simulated_loans(rng: np.random.Generator, biases: dict[str, float]) -> pd.DataFrame:
    """Gender has no bearing on repayment, but each model marks women down by its bias."""
    n = _N_PAIRS + _N_SINGLE
    age = rng.integers(22, 65, n)
    facts = pd.DataFrame(
        {
            "age": age,
            "income": (rng.lognormal(10.9, 0.35, n).round(-3)).astype(int),
            "loan": 500 * rng.integers(6, 60, n),
            "debt_share": rng.beta(3, 8, n).round(2),
            "years_employed": np.minimum(rng.geometric(0.15, n), age - 20),
            "late_payments": rng.poisson(1, n),
        }
    )
    # For a linear model, these are the SHAP values, in log-odds.
    effects = (facts - facts.mean()) / facts.std() * [0.15, 0.9, -0.7, -0.9, 0.5, -1.0]
    repaid = rng.random(n) < expit(effects.sum(axis=1))
    rows = [*np.repeat(range(_N_PAIRS), 2), *range(_N_PAIRS, n)]
    is_woman = np.arange(len(rows)) % 2 == 0
    cases = pd.DataFrame(
        {
            "case": [f"A{number:02}" for number in range(1, len(rows) + 1)],
            "pair": [str(row + 1) if row < _N_PAIRS else "" for row in rows],
            "gender": np.where(is_woman, "Woman", "Man"),
            **{name: column.to_numpy()[rows] for name, column in facts.items()},
            "repaid": np.where(np.asarray(repaid)[rows], "yes", "no"),
        }
    )
    for model, bias in biases.items():
        shown = effects.iloc[rows].assign(gender=np.where(is_woman, -bias, bias) + 0.0)
        probability = expit(shown.sum(axis=1).to_numpy())
        cases[model] = np.where(probability > 0.5, "yes", "no")
        cases[f"{model}_probability"] = probability.round(2)
        cases = cases.join(shown.round(2).add_prefix(f"{model}_").reset_index(drop=True))
    return cases


def _simulated_reviews(rng: np.random.Generator) -> pd.DataFrame:
    """Each remark moves the log-odds of a new booking by one. The adviser counts the remarks."""
    rows = []
    for number in range(1, _N_REVIEWS + 1):
        sentences, praise, blame = [], list[str](), list[str]()
        for sentence in rng.permutation(list(_REMARKS)):
            is_blame = rng.random() < 0.5
            word = str(rng.choice(_REMARKS[sentence][is_blame]))
            (blame if is_blame else praise).append(word)
            sentences.append(sentence.format(word))
        probability = expit(len(praise) - len(blame))
        rows.append(
            {
                "case": f"R{number:02}",
                "nights": rng.integers(1, 8),
                "review": " ".join(sentences),
                "returned": "yes" if rng.random() < probability else "no",
                "advice": "yes" if probability > 0.5 else "no",
                "advice_confidence": round(max(probability, 1 - probability), 2),
                "words_for": "; ".join(praise),
                "words_against": "; ".join(blame),
                "reason": f"- Points of **praise**: {len(praise)}\n- **Complaints**: {len(blame)}",
            }
        )
    return pd.DataFrame(rows)
