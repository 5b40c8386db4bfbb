"""How often audits of simulated decisions find what is there, and what is not.

Takes the number of audits in each setting.
"""

import sys
import warnings

from _harness import target

# isort: split
import numpy as np
import pandas as pd
from scipy.special import expit

from fairkit import FairnessWarning
from fairkit.auditing import audit

ROLES = {"sensitive": "group", "decision": "selected"}
APPLICANTS = {"White": 4300, "Hispanic": 1800, "Black": 1350, "Asian": 1100, "Several": 300}


def has_finding(result):
    """Whether any table marks a difference as more than chance. The sentences read these."""
    marks = [result.comparisons["is_clear"], result.groups.get("adjusted_is_clear", False)]
    if result.four_fifths is not None:
        marks.append(result.four_fifths["verdict"] == "not met")
    if result.variation is not None:
        marks += [result.variation["varies"], result.variation["is_reversed"]]
    return any(map(np.any, marks))


def beside_thin_groups(rng, sizes):
    """Each person's group, with two to four groups of 30 to 50 people added."""
    sizes = sizes | {f"thin {i}": rng.integers(30, 51) for i in range(rng.integers(2, 5))}
    return pd.Series(np.repeat(list(sizes), list(sizes.values())))


def breach(rng, scale=1, exact=False):
    """Rates of 82%, 63% and 75% in groups of 4,000. With `exact`, only the thin groups vary."""
    rates = {"a": 0.82, "b": 0.63, "d": 0.75}
    groups = beside_thin_groups(rng, dict.fromkeys(rates, 4000 * scale))
    draws = rng.random(len(groups))
    if exact:
        draws[:12_000] = np.tile((np.arange(4000) + 0.5) / 4000, 3)
    table = pd.DataFrame({"group": groups, "selected": draws < groups.map(rates).fillna(0.82)})
    result = audit(table, **ROLES)
    verdicts, headline = result.four_fifths.set_index("group"), result.comparisons.iloc[0]
    is_reported = headline["is_clear"] and headline["group"] == "b" and "b" in verdicts.index
    is_not_met = is_reported and verdicts.loc["b", "verdict"] == "not met"
    return is_not_met, is_reported and verdicts.loc["b", "verdict"] != "met"


def hiring(rng, late_rate):
    """About 9,000 applicants, 27% of whom are hired, except Black ones after June."""
    groups = beside_thin_groups(rng, APPLICANTS)
    month = rng.integers(1, 13, len(groups))
    chance = np.where((groups == "Black") & (month > 6), late_rate, 0.27)
    table = pd.DataFrame(
        {"group": groups, "month": month, "selected": rng.random(len(groups)) < chance}
    )
    return audit(table, **ROLES, by="month")


def fall(rng):
    result = hiring(rng, 0.06)
    is_found = result.variation.query("group == 'Black'")["varies"].any()
    return is_found, "Black" in result.four_fifths.query("verdict == 'not met'")["group"].tolist()


def fair(rng, sizes, shift=0.0, **options):
    n = sizes.sum()
    merit, month = rng.normal(size=n), rng.integers(12, size=n)
    table = {
        "group": np.repeat([f"g{i}" for i in range(len(sizes))], sizes),
        "merit": merit,
        "month": month,
        "y": rng.random(n) < expit(merit),
        "selected": rng.random(n) < expit(shift + merit + (month - 6) / 10),
        "limit": np.exp(8 + merit / 2 + rng.normal(size=n) / 2),
    }
    return has_finding(audit(pd.DataFrame(table), **ROLES | options))


def main(n_audits=200):
    warnings.simplefilter("ignore", FairnessWarning)

    def share(simulate, *arguments, **options):
        rng = np.random.default_rng(0)
        return np.mean([simulate(rng, *arguments, **options) for _ in range(n_audits)], axis=0)

    target(
        "Ratio of 76.8% is 'not met', large groups fixed",
        share(breach, exact=True)[0],
        at_least=0.95,
    )
    not_met, reported = share(breach)
    target("The same, large groups drawn anew", not_met, at_least=0.95)
    target("The same: a clear gap, and 'not met' or 'in doubt'", reported, at_least=0.95)
    target("'Not met' with large groups of 8,000", share(breach, scale=2)[0], at_least=0.95)
    changed, not_met = share(fall)
    target("A fall from 27% to 6% at mid-year is found", changed, at_least=0.95)
    target("Its ratio over the year, 61%, is 'not met'", not_met, at_least=0.95)

    thin, even = np.array([4000, 4000, 4000, 30, 40, 50]), np.full(20, 200)
    uneven = np.geomspace(30, 3000, 20).astype(int)
    settings = {
        "hiring by month": share(lambda rng: has_finding(hiring(rng, 0.27))),
        "thin groups beside large ones": share(fair, thin, 1.5),
        "20 groups of 30 to 3,000, few selected": share(fair, uneven, -2.5),
        "20 groups of 200, with outcomes": share(fair, even, target="y"),
        "20 groups of 200, controls and months": share(fair, even, controls="merit", by="month"),
        "skewed amounts, thin groups, controls and months": share(
            fair, thin, decision="limit", controls="merit", by="month"
        ),
    }
    for name, found in settings.items():
        target(f"Fair decisions get a finding: {name}", found, at_most=0.05)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
