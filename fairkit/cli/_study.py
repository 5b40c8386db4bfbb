"""The commands that set up your own study, serve it, and look after a study's database."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from fairkit.cli import _recruiting as flags
from fairkit.cli._options import Out

app = typer.Typer()

StudyPath = Annotated[
    Path, typer.Argument(help="The study's folder or its study.toml; or a bidding design.")
]


@app.command("init", epilog="Example: fairkit study init loans")
def init(
    folder: Annotated[Path, typer.Argument(help="The folder to make.")],
    example: Annotated[
        str, typer.Option(metavar="NAME", help="loans, factorial, timing or advisers.")
    ] = "loans",
) -> None:
    """Write a working example on simulated cases, to change into your own study."""
    from fairkit.studies.advice import create_study

    path = create_study(folder, example=example)
    typer.echo(
        f"Wrote {path}, with its texts and a table of simulated cases.\n"
        f"Next: fairkit study serve {shlex.quote(str(folder))}"
    )


@app.command("check", epilog="Example: fairkit study check loans")
def check(study: StudyPath) -> None:
    """List every mistake in a study, with its place. The status is 2 if there is any."""
    from fairkit.studies.advice import Study
    from fairkit.studies.bidding import StudyDesign

    loaded = StudyDesign.load(study) if study.suffix == ".json" else Study.load(study)
    typer.echo(f"No mistakes found.\n{loaded.summary()}")


@app.command("serve", epilog="Example: fairkit study serve loans --db loans.sqlite")
@flags.serves
def serve(study: StudyPath, *, site: flags.Site) -> None:
    """Run a study for participants in a browser. Stop it with Ctrl+C; nothing is lost."""
    from fairkit.studies import advice, bidding

    (bidding.serve if study.suffix == ".json" else advice.serve)(study, announce=typer.echo, **site)


@app.command("amend", epilog="Example: fairkit study amend loans --db loans.sqlite --confirm")
def amend(
    study: Annotated[Path, typer.Argument(help="The edited study's folder or its study.toml.")],
    db: flags.Database = flags.DEFAULT_DATABASE,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="The changes that are in doubt are only wording.")
    ] = False,
) -> None:
    """Store an edited study as its next version, or list what stands in the way."""
    from fairkit.studies import advice

    changes = list(advice.amend(study, db, confirm=confirm)["description"])
    done = "\n".join([*changes, "Stored. Start the site again to show the new version."])
    typer.echo(done if changes else "The database has this version of the study.")


@app.command("export", epilog="Example: fairkit study export --db loans.sqlite --out export")
def export(
    db: flags.Database = flags.DEFAULT_DATABASE,
    out: Out = Path("fairkit-export"),
    force: Annotated[bool, typer.Option("--force", help="Replace another study's files.")] = False,
) -> None:
    """Write the responses, the background answers and the bonuses. The site may keep running."""
    from fairkit.studies import export_study

    exported = export_study(db)
    names = [path.name for path in exported.save(out, overwrite=force)]
    responses = shlex.quote(str(out / "responses.csv"))
    kind = "bidding" if "design.json" in names else "study"
    typer.echo(
        f"{exported.summary()}\nWrote {', '.join(names)} in {out}.\n"
        "Only the bonus files have platform ids: keep them private.\n"
        f"Next: fairkit {kind} analyze {responses} --out results"
    )


@app.command("withdraw", epilog="Example: fairkit study withdraw --db loans.sqlite 5f3c9a1e7b")
def withdraw(
    participant: Annotated[
        str, typer.Argument(help="Their platform id, or a label such as P0007.", metavar="ID")
    ],
    db: flags.Database = flags.DEFAULT_DATABASE,
) -> None:
    """Delete a person and their answers from the database. The site may keep running."""
    from fairkit import studies

    typer.echo(
        f"Deleted {studies.withdraw(db, participant)} and their answers. Earlier exports and "
        "backups still hold them: export again, and replace the backups."
    )


@app.command("backup", epilog="Example: fairkit study backup --db loans.sqlite --out monday.sqlite")
def backup(
    out: Annotated[Path, typer.Option(help="The new file to write.", metavar="FILE")],
    db: flags.Database = flags.DEFAULT_DATABASE,
) -> None:
    """Copy the database to an SQLite file that only you can read. The site may keep running."""
    from fairkit.studies import back_up

    back_up(db, out)
    typer.echo(f"Wrote {out}. It holds platform ids and the site's secrets: keep it private.")
