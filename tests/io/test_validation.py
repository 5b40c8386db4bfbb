from typing import Annotated, Literal

import pytest
from pydantic import Field, field_validator

from fairkit import InputError
from fairkit._io.validation import Settings, read_toml, validate

Share = Annotated[float, Field(ge=0, le=1)]


class Arm(Settings):
    advice: Literal["none", "biased"] = "none"
    share: Share | dict[str, Share]

    @field_validator("share")
    @classmethod
    def _not_half(cls, share):
        if share == 0.5:
            raise ValueError("0.5 is taken; choose another.")
        return share


class Study(Settings):
    arms: list[Arm] = Field(min_length=1)


@pytest.mark.parametrize(
    ("arm", "setting", "problem", "shown"),
    [
        ({}, "arms[2].share", "missing", "add it"),
        ({"shar": 1}, "arms[2].shar", "unknown_setting", "Did you mean 'share'"),
        ({"share": "0.3"}, "arms[2].share", "float_type", "'0.3'"),
        ({"share": 3}, "arms[2].share", "less_than_equal", "got 3"),
        ({"share": {"a": 3}}, "arms[2].share.a", "less_than_equal", "got 3"),
        ({"share": 0.5}, "arms[2].share", "value_error", "choose another"),
        ({"share": 1, "advice": "x"}, "arms[2].advice", "literal_error", "'biased'"),
        (7, "arms[2]", "model_type", "got 7"),
    ],
)
def test_an_error_names_the_file_the_setting_and_the_value(arm, setting, problem, shown):
    with pytest.raises(InputError) as caught:
        validate(Study, {"arms": [{"share": 1}, arm]}, source="study.toml")
    assert (caught.value.setting, caught.value.problem) == (setting, problem)
    assert all(part in str(caught.value) for part in ("study.toml", setting, shown))


def test_toml_may_start_with_a_byte_order_mark(tmp_path):
    (tmp_path / "a.toml").write_text("n = 1", encoding="utf-8-sig")
    assert read_toml(tmp_path / "a.toml") == {"n": 1}
