"""Drawing one participant's cases: balanced, without repeats, and in random order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from fairkit.studies.advice._procedure import Phase


class CasePool:
    """The cases by stratum, which is a combination of values in the `balance` columns.

    The cases of the phases' fixed lists are never drawn, and nor are their twins.
    """

    def __init__(
        self, cases: pd.DataFrame, balance: Sequence[str], pair: str | None, phases: Sequence[Phase]
    ) -> None:
        self._phases = phases
        is_reserved = cases.index.isin([case for phase in phases for case in phase.fixed])
        if pair:
            is_reserved |= cases[pair].isin(cases[pair][is_reserved].dropna()).to_numpy()
        cases = cases[~is_reserved]
        rows = cases[list(balance)].astype(str).to_numpy().tolist()
        self._stratum = {
            case: tuple(enumerate(row)) for case, row in zip(cases.index, rows, strict=True)
        }
        self.strata: dict[tuple, list[str]] = defaultdict(list)
        for case, stratum in self._stratum.items():
            self.strata[stratum].append(case)
        self.pairs = [list(both) for both in cases.groupby(pair).groups.values()] if pair else []
        self._twin = {case: twin for a, b in self.pairs for case, twin in ((a, b), (b, a))}

    def draw(self, rng: np.random.Generator) -> list[list[str]]:
        """Each phase's cases. The block of each condition is balanced on its own."""
        sizes = [
            (phase.cases // phase.n_blocks, phase.pairs // phase.n_blocks)
            for phase in self._phases
            if not phase.fixed
            for _ in range(phase.n_blocks)
        ]
        blocks, drawn = iter(self._draw_blocks(sizes, rng)), []
        for phase in self._phases:
            if phase.fixed:
                order = rng.permutation(phase.cases) if phase.shuffle else range(phase.cases)
                drawn.append([phase.fixed[place] for place in order])
            else:
                drawn.append([case for _ in range(phase.n_blocks) for case in next(blocks)])
        return drawn

    def _draw_blocks(
        self, sizes: Sequence[tuple[int, int]], rng: np.random.Generator
    ) -> list[list[str]]:
        """Blocks of so many cases, with so many whole pairs. No other pair is met whole."""
        n_cases, n_pairs = sum(n for n, _ in sizes), sum(n for _, n in sizes)
        pairs = [self.pairs[i] for i in rng.choice(len(self.pairs), n_pairs, replace=False)]
        used = {case for pair in pairs for case in pair}
        # A case rules out at most its twin, so twice the number needed is always enough.
        queues = {
            stratum: [pool[i] for i in rng.choice(len(pool), min(len(pool), 2 * n_cases), False)]
            for stratum, pool in self.strata.items()
        }
        drawn: list[list[str]] = []
        overall: Counter = Counter()
        for size, whole_pairs in sizes:
            block = [case for _ in range(whole_pairs) for case in pairs.pop()]
            counts = self._count(block)
            while len(block) < size:
                strata, ties = list(queues), rng.random(len(queues))
                # The values met least often first, and then their combinations.
                loads = [
                    (sum(counts[v] for v in s), counts[s], sum(overall[v] for v in s), overall[s])
                    for s in strata
                ]
                *_, stratum = min(zip(loads, ties, strata, strict=True))
                case = queues[stratum].pop()
                if not queues[stratum]:
                    del queues[stratum]
                if case not in used:
                    block.append(case)
                    used |= {case, self._twin.get(case, case)}
                    counts += self._count([case])
            overall += counts
            drawn.append([block[i] for i in rng.permutation(len(block))])
        return drawn

    def _count(self, cases: Iterable[str]) -> Counter:
        strata = [self._stratum[case] for case in cases]
        return Counter([*strata, *(value for stratum in strata for value in stratum)])
