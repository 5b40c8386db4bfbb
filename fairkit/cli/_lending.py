"""The lending command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fairkit.cli._options import Jobs, Out, Quiet, Seed, show_and_save

app = typer.Typer()


@app.command("lending")
def lending(
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(
            help="Named scenarios (see --list) or TOML files of firms. Several are compared.",
            show_default="two-firms",
            metavar="[SCENARIO]...",
        ),
    ] = None,
    cycles: Annotated[int, typer.Option(min=1, metavar="N", help="Cycles in each run.")] = 50,
    runs: Annotated[int, typer.Option(min=1, metavar="N", help="Independent runs.")] = 100,
    rate: Annotated[
        Literal["tpr", "approval", "fpr"],
        typer.Option(
            help="Report the share approved among those who would repay, all, or the rest."
        ),
    ] = "tpr",
    out: Out = Path("fairkit-lending"),
    seed: Seed = 0,
    jobs: Jobs = 1,
    encoding: Annotated[
        str, typer.Option(metavar="NAME", help="Text encoding of the TOML files.")
    ] = "utf-8",
    list_scenarios: Annotated[
        bool, typer.Option("--list", help="List the named scenarios and stop.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Simulate competing lenders: each firm's fairness beside the whole system's.

    Writes lending.csv, with a row per scenario, cycle and firm, and lending.png.

    Example: `fairkit simulate lending single-firm two-firms`
    """
    from fairkit._io.writing import check_folder
    from fairkit.simulation.lending import LendingEcosystem, compare_scenarios

    if list_scenarios:
        typer.echo(f"{'Scenario':19}What it is\n{'─' * 90}")
        for name, description in LendingEcosystem.scenarios().items():
            typer.echo(f"{name:19}{description}")
        return
    check_folder(out, ["lending.csv", "lending.png"], kind="lending")
    run = {"n_cycles": cycles, "n_runs": runs, "random_state": seed, "n_jobs": jobs}
    comparison = compare_scenarios(
        scenarios or ["two-firms"], rate=rate, encoding=encoding, verbose=not quiet, **run
    )
    show_and_save(comparison, out)
