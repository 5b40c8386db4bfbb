"""How often predict refuses an ordinary batch of public data, and how often a changed column."""

from _harness import DATA, target

# isort: split
import numpy as np
import pandas as pd

from fairkit._meta.shift import describe_shift, profile_of

TABLES = [
    "adult.csv.gz",
    "compas_two_year.csv.gz",
    "german_credit.csv",
    "law_school.csv.gz",
    "online_shoppers.csv.gz",
    "taiwan_credit_default.csv.gz",
]


def is_refused(batch, profiles):
    return any(describe_shift(batch[name], profiles[name]) for name in batch)


def ordinary_batches(new, rng):
    """Random rows, and each large segment of each column of few values."""
    for size in (1,) * 20 + (5, 5, 30, 300):
        yield new.sample(size, random_state=rng)
    for name in new.columns[new.nunique() <= 7]:
        yield from (rows[:1000] for _, rows in new.groupby(name) if len(rows) > len(new) / 20)


def changed_columns(new):
    """Amounts in other units, and codes that start one lower."""
    for name, column in new.select_dtypes("number").items():
        if column.nunique() > 12:
            yield from (new[[name]][:500] * factor for factor in (0.001, 0.01, 100, 1000))
        elif column.nunique() > 1:
            yield new[[name]][:500] - 1


def main():
    rng, ordinary, changed = np.random.default_rng(0), [], []
    for file in TABLES:
        table = pd.read_csv(DATA / file).drop(columns=["id", "ID", "split"], errors="ignore")
        training, new = table[: len(table) // 2], table[len(table) // 2 :]
        profiles = {name: profile_of(column) for name, column in training.items()}
        ordinary += [is_refused(batch, profiles) for batch in ordinary_batches(new, rng)]
        changed += [is_refused(batch, profiles) for batch in changed_columns(new)]
    target(f"Share refused of {len(ordinary)} ordinary batches", np.mean(ordinary), at_most=0.01)
    target(f"Share refused of {len(changed)} changed columns", np.mean(changed), at_least=0.95)


if __name__ == "__main__":
    main()
