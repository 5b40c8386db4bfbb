"""Host photos from the researcher's folder."""

import json
import random
import warnings
from collections import defaultdict
from os import PathLike
from pathlib import Path

from fairkit._core.checks import listing
from fairkit.studies._site.protocol import Participant
from fairkit.studies._site.texts import is_picture
from fairkit.studies.bidding._treatments import RACES
from fairkit.studies.bidding.design import StudyDesign

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")


class Photos:
    """Pictures in ``black/`` and ``white/``, and perhaps in like-named subfolders of both.

    The two hosts of a pair come from one subfolder, so that they can share a gender, say.
    """

    def __init__(self, folder: str | PathLike[str], design: StudyDesign) -> None:
        self.folder = Path(folder).resolve()
        self._tasks = design.tasks[["host_race", "pair"]].to_dict("index")
        self._files = {race: self._find(race) for race in RACES}
        black, white = (sorted(self._files[race]) for race in RACES)
        if black != white:
            raise ValueError(
                f"The photo folders black and white must be arranged alike, but have pictures in "
                f"{listing(black)} and in {listing(white)}. Give both the same subfolders."
            )
        self._check_files([n for own in self._files.values() for g in own.values() for n in g])
        fewest = min(sum(map(len, groups.values())) for groups in self._files.values())
        if fewest < 10:
            warnings.warn(
                f"A participant meets 10 hosts of each race, and one race has only {fewest} "
                "photos, so some faces will repeat.",
                stacklevel=2,
            )

    def of(self, participant: Participant) -> str:
        """The current task's photo, within the folder: random, and the same on every reload."""
        rng = random.Random(json.dumps(participant.plan))
        used: set[str] = set()
        group_of_pair: dict[int, str] = {}
        # Pairs choose first, while every subfolder still has unused faces.
        for name in sorted(participant.cases, key=lambda name: not self._tasks[name]["pair"]):
            race, pair = self._tasks[name].values()
            groups = self._files[race]
            if pair:
                choices = groups[group_of_pair.setdefault(pair, rng.choice(sorted(groups)))]
            else:
                choices = [photo for group in groups.values() for photo in group]
            photo = rng.choice([photo for photo in choices if photo not in used] or choices)
            if name == participant.step.subject:
                break
            used.add(photo)
        return photo

    def _check_files(self, names: list[str]) -> None:
        if empty := [name for name in names if not (self.folder / name).stat().st_size]:
            raise ValueError(f"In {self.folder}, {listing(empty)} have 0 bytes. Copy them again.")
        if damaged := [name for name in names if not is_picture(self.folder / name)]:
            problem = f"{listing(damaged)} cannot be read as pictures. Look at them in a preview."
            warnings.warn(f"In {self.folder}, {problem}", stacklevel=3)

    def _find(self, race: str) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for top in sorted(self.folder.iterdir()):
            for path in sorted(top.rglob("*")) if top.name.lower() == race.lower() else ():
                inner = path.relative_to(top)
                is_hidden = any(part.startswith(".") for part in inner.parts)
                if path.suffix.lower() in _SUFFIXES and path.is_file() and not is_hidden:
                    groups[inner.parent.as_posix().lower()].append(f"{top.name}/{inner.as_posix()}")
        if not groups:
            raise ValueError(
                f"There are no photos in {self.folder / race.lower()}. Put JPEG, PNG or WebP "
                "files in two subfolders, black and white."
            )
        return groups
