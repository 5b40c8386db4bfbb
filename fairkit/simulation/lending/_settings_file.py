"""Reading an ecosystem's parameters from a TOML file.

The models check the file's shape. The ranges of values are left to Firm and LendingEcosystem.
"""

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationInfo, create_model, model_validator

from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.validation import Settings, read_toml, validate
from fairkit.simulation.lending._firm import Firm

_RUN_OPTIONS = ("n_cycles", "n_runs", "random_state")


class FirmSettings(Settings):
    """A ``[[firms]]`` table."""

    threshold: float | dict[str, float]
    sophistication: float | dict[str, float]
    name: str | None = None
    service_cost: float = 0.0

    @model_validator(mode="before")
    @classmethod
    def _refuse_misplaced(cls, table: Any, info: ValidationInfo) -> Any:
        for key in info.context or ():
            if isinstance(table, dict) and key in table:
                raise ValueError(
                    f"{key} is about the ecosystem; move it above the first [[firms]]."
                )
        return table


_Firms = list[Annotated[FirmSettings, AfterValidator(lambda firm: Firm(**dict(firm)))]]


def read_settings(
    path: str | PathLike[str], keys: Collection[str], encoding: str
) -> dict[str, Any]:
    """Give the keyword arguments that the file sets, all of them among `keys`."""
    settings, name = read_toml(path, encoding), Path(path).name
    for key in _RUN_OPTIONS:
        if key in settings:
            text = f"{name}: {key} belongs to a run; remove it here, and run with "
            raise InputError(text, Parameter(key), ".", setting=key)
    fields: dict[str, Any] = dict.fromkeys(keys, (Any, None)) | {"firms": (_Firms, ...)}
    model = create_model("EcosystemSettings", __base__=Settings, **fields)
    checked = validate(model, settings, source=name, context=keys)
    return {key: getattr(checked, key) for key in settings}
