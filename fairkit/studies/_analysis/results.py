"""What the results of every protocol hold, and how they are saved."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fairkit.reports import save_report, summarize
from fairkit.studies._analysis.report import Outline


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Analysis(ABC):
    """The results of a study. A protocol adds its own tables, and outlines their report."""

    participants: pd.DataFrame
    counts: pd.DataFrame
    summary: pd.DataFrame
    notes: tuple[str, ...]
    simulated: bool
    n_withdrawn: int = 0
    source: Path | None = None

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the tables as CSV, the plots as PNG, and ``report.html``, whose path it returns."""
        save_report(self, folder)
        return Path(folder, "report.html")

    def describe(self) -> str:
        """The tables, notes and findings that the ``analyze`` command prints."""
        return summarize(self)

    def __repr__(self) -> str:
        kind = "simulated participants" if self.simulated else "participants"
        n_retained = self.counts.iloc[-1, -1]
        return f"<{type(self).__name__}: {n_retained:,} {kind} retained, {len(self.notes)} note(s)>"

    @abstractmethod
    def _outline(self) -> Outline:
        """What the report says."""

    def _report_files(self) -> dict[str, Any]:
        return self._outline().files()

    def _report_text(self) -> str:
        return self._outline().text()
