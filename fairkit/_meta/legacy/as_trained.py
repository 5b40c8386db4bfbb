"""The first step of the models that `fairkit compare` saved in earlier releases."""

from typing import Any

from fairkit._meta.conversion import as_list
from fairkit._meta.input_schema import InputSchema


class AsTrained:
    """Unpickles as an InputSchema. It has no profiles, so it refuses no more than it did."""

    def __setstate__(self, old: dict[str, Any]) -> None:
        schema = InputSchema(
            old["features"], old["sensitive"], old.get("costs", ()), old.get("favorable_label")
        )
        schema._start(old["_columns"], old["feature_names_in_"])
        schema.kinds_ = dict.fromkeys(schema.feature_names_in_, "number")
        schema.kinds_ |= dict.fromkeys(old.get("_flags", ()), "flag")
        schema.kinds_ |= dict.fromkeys(old["_labels"], "text")
        schema.labels_, schema.closed_ = old["_labels"], old["_watched"]
        schema.never_blank_ = list(old.get("_never_blank", ()))
        schema.summary_ = {name: as_list(own) for name, own in old.get("background_", {}).items()}
        self.__class__ = InputSchema  # type: ignore[assignment]
        vars(self).update(vars(schema))
