"""The form in which every generator returns its table."""

from typing import Any

import pandas as pd
from sklearn.utils import Bunch


def as_dataset(
    frame: pd.DataFrame,
    *,
    target: str,
    sensitive_columns: list[str],
    return_X_y: bool,
    not_features: tuple[str, ...] = (),
    **more: Any,
) -> Any:
    """Return ``(X, y)``, or a Bunch with `frame`, `data`, `target` and `sensitive_columns`."""
    X, y = frame.drop(columns=[target, *not_features]), frame[target]
    if return_X_y:
        return X, y
    return Bunch(frame=frame, data=X, target=y, sensitive_columns=sensitive_columns, **more)
