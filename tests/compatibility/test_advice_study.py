"""Studies saved by earlier versions. Never edit or remake them: mend the code that reads them."""

import json
import re
import shutil
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from fairkit.studies.advice import create_app, export_study

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("advice-*/responses.db"))


@pytest.fixture(params=FOLDERS, ids=lambda path: path.name)
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "copy")


def test_a_saved_study_exports_what_was_sent_and_goes_on(folder):
    people, db = json.loads((folder / "expected.json").read_text()), folder / "responses.db"

    def stored():
        rows = export_study(db).responses.groupby("participant")[["initial", "answer"]]
        return [[a for a in own.to_numpy().flat if isinstance(a, str)] for _, own in rows]

    assert stored() == [person["answers"] for person in people]
    export = export_study(db)
    n_right = (export.responses["answer"] == export.responses["truth"]).groupby(
        export.responses["participant"]
    )
    for person, row in zip(
        people, export.bonuses.fillna({"platform_id": ""}).itertuples(), strict=True
    ):
        # Whoever stopped at the closing questions was not shown the bonus that they had earned.
        stopped = person["page"] == "A few last questions"
        earned = 0.05 * n_right.sum()[row.participant] if stopped else person["bonus"]
        assert (row.platform_id, row.bonus) == (person["platform_id"] or "", pytest.approx(earned))
        assert row.finished == ("Application" not in person["page"])
        assert not row.finished or row.attention_passed == (person.get("attention") != "Often")
    app = create_app(folder, db)
    app.permanent_session_lifetime = timedelta(days=36_500)  # the saved cookies grow old
    with closing(app.extensions["fairkit.store"]):
        for person in people:
            client = app.test_client()
            client.set_cookie(*person["cookie"])
            page = client.get("/study").text
            assert f"<h1>{person['page']}</h1>" in page
            form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))
            client.post("/study", data=form | {"answer": "yes", "confidence": "1"})
    assert export_study(db).bonuses.equals(export.bonuses)
    assert stored() == [p["answers"] + ["yes"] * ("Application" in p["page"]) for p in people]
