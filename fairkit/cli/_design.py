"""The command that designs a bidding study."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fairkit.cli._options import Quiet, Reading, Seed, reads_table, split_names

app = typer.Typer()


def _race(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="The host's race")


def _variant(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Your own variant")


@app.command("design", epilog="Example: fairkit bidding design listings.csv.gz --races hosts.csv")
@reads_table
def design(
    listings: Annotated[
        Path | None,
        typer.Argument(help="An Inside Airbnb file or your own table. Default: simulated ones."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The file to write.", metavar="FILE")] = Path(
        "design.json"
    ),
    force: Annotated[bool, typer.Option("--force", help="Replace another design or file.")] = False,
    seed: Seed = 0,
    city: Annotated[
        str | None, typer.Option(help="The place named to participants.", metavar="NAME")
    ] = None,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="Mark the listings in the file as simulated.")
    ] = False,
    races: Annotated[Path | None, _race("A table of host_id (or id) and race.", "FILE")] = None,
    race_column: Annotated[str, _race("The column with the race.", "COLUMN")] = "host_race",
    black: Annotated[list[str] | None, _race("Stands for Black; can be repeated.", "VALUE")] = None,
    white: Annotated[list[str] | None, _race("Stands for White; can be repeated.", "VALUE")] = None,
    features: Annotated[list[str] | None, _variant("Columns to show.", "COLUMN,...")] = None,
    covariates: Annotated[list[str] | None, _variant("Columns to match on.", "COLUMN,...")] = None,
    tolerances: Annotated[
        tuple[float, float], _variant("Of the low- and the high-bias model.", "LOW HIGH")
    ] = (0.005, 1.0),
    budgets: Annotated[
        tuple[float, float], _variant("For one bed, and for more.", "AMOUNT AMOUNT")
    ] = (200, 250),
    max_price: Annotated[
        float | None,
        _variant(
            "Leave out listings above this price. Default: 4 times the larger budget.", "AMOUNT"
        ),
    ] = None,
    reward_share: Annotated[float, _variant("The agent's share of the saving.", "SHARE")] = 0.5,
    bonus_ratio: Annotated[float, _variant("Reward for each dollar of bonus.", "AMOUNT")] = 200,
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Match listings, train and explain the two models, and choose the tasks."""
    from fairkit.datasets import make_listings
    from fairkit.studies.bidding import design_study, read_listings

    if out.is_dir():
        out = out / "design.json"
    if any(out.resolve() == path.resolve() for path in (listings, races) if path):
        raise ValueError(f"--out would overwrite {out}, which is an input. Name another file.")
    shown, matched_on = split_names(features) or None, split_names(covariates) or None
    if listings is not None:
        table = read_listings(
            listings,
            features=shown,
            covariates=matched_on,
            race_column=race_column,
            races=races,
            black=black or [],
            white=white or [],
            **reading,
        )
    elif races or black or white or race_column != "host_race":
        raise ValueError("The options on the host's race need a file of listings. Name one.")
    else:
        table = make_listings(random_state=seed).frame
    result = design_study(
        table,
        features=shown,
        covariates=matched_on,
        tolerances=tolerances,
        budgets=budgets,
        max_price=max_price,
        reward_share=reward_share,
        bonus_ratio=bonus_ratio,
        city=city,
        simulated=simulated or listings is None,
        verbose=not quiet,
        random_state=seed,
    )
    result.save(out, overwrite=force)
    typer.echo(f"{result.summary()}\nWrote {out} (design {result.fingerprint}).")
