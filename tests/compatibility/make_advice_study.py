"""Save a study's folder and its database, in mid-study, which every later version must open.

    python tests/compatibility/make_advice_study.py NAME [--postgresql]

Run it at a release in which either format changed. It never replaces a folder. The cases are
simulated and the participants scripted. `expected.json` records what was sent and shown. A
PostgreSQL database is saved as its dump, `responses.sql`.
"""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

from fairkit.studies.advice import create_app, create_study

ANSWERS = {
    "consent": "yes",
    "age": "30 to 44",
    "quiz_1": "When the applicant goes on to repay it",
    "attention_1": "Rarely",
    "confidence": "4",
    "difficulty": "2",
}


def take_part(app, platform_id, n_answers=99, last_page='id="code"', attention="Rarely"):
    client, sent = app.test_client(), []
    page = client.get(f"/?PROLIFIC_PID={platform_id}" if platform_id else "/")
    while last_page not in page.text:
        form = ANSWERS | dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))
        form["attention_1"] = attention
        if 'name="answer"' in page.text:
            if len(sent) == n_answers:
                break
            sent.append("no" if len(sent) % 3 else "yes")
            form["answer"] = sent[-1]
        page = client.post(page.request.full_path, data=form, follow_redirects=True)
    cookie = client.get_cookie(app.config["SESSION_COOKIE_NAME"])
    bonus = re.search(r"bonus is \$(\d+\.\d\d)", page.text)
    return {
        "platform_id": platform_id,
        "answers": sent,
        "attention": attention,
        "bonus": float(bonus[1]) if bonus else 0.0,
        "page": re.search("<h1>(.*?)</h1>", page.text)[1],
        "cookie": [cookie.key, cookie.value],
    }


def run_study(study, db):
    app = create_app(study, db)
    people = [take_part(app, f"scripted{i}", n) for i, n in enumerate((99, 99, 99, 5, 5, 0))]
    people.append(take_part(app, "inattentive", attention="Often"))
    people.append(take_part(app, "stopped", last_page='name="difficulty"'))
    people.append(take_part(app, None, 3))
    app.extensions["fairkit.store"].close()
    return people


def main():
    folder = Path(__file__).parent / f"advice-{sys.argv[1]}"
    folder.mkdir()
    study = create_study(folder)
    study.write_text(study.read_text("utf-8").replace("initial = false", "initial = true"), "utf-8")
    if "--postgresql" in sys.argv:
        helpers = runpy.run_path(str(Path(__file__).parents[1] / "studies" / "postgresql.py"))
        with helpers["running_postgresql"]() as (address, _):
            people = run_study(study, f"{address}/postgres")
            dump = [helpers["find_programs"]() / "pg_dump", "--no-owner", f"{address}/postgres"]
            subprocess.run([*dump, "--file", folder / "responses.sql"], check=True)
    else:
        people = run_study(study, folder / "responses.db")
    (folder / "expected.json").write_text(json.dumps(people, indent=1) + "\n")


if __name__ == "__main__":
    main()
