import pandas as pd
import pytest

from fairkit import InputError
from fairkit.auditing import audit
from fairkit.reports import save_report
from fairkit.stats import art_analysis


def test_one_kind_of_result_does_not_replace_another(tmp_path):
    table = pd.DataFrame({"arm": ["a", "b"] * 50, "y": range(100), "hired": [0, 0, 1, 1] * 25})
    first = audit(table, sensitive="arm", decision="hired")
    save_report(first, tmp_path)
    before = {path: path.read_bytes() for path in save_report(first, tmp_path)}
    with pytest.raises(InputError) as refusal:
        save_report(art_analysis(table, dv="y", between="arm"), tmp_path)
    assert refusal.value.files == ["report.html"]
    assert before == {path: path.read_bytes() for path in before}
