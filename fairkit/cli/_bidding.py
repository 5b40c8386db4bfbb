"""The commands that simulate a bidding study, analyse one and plan its size."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairkit.cli import _simulating as flags
from fairkit.cli._options import Jobs, Out, Quiet, Reading, Seed, reads_table, split_names

if TYPE_CHECKING:
    from fairkit.studies.bidding import StudyDesign

app = typer.Typer()


def _layout(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Your file's names")


DesignFile = Annotated[
    Path | None, typer.Argument(help="A file from `design`. Default: the built-in design.")
]
MinBid = Annotated[
    float, typer.Option(metavar="DOLLARS", help="One bid under this excludes a participant.")
]
MinDistance = Annotated[
    float,
    typer.Option(
        metavar="DOLLARS", help="Advice this close to the control mean gives no influence."
    ),
]
InfluenceGap = Annotated[
    float, flags.assumption("How much more high-bias advice pulls Black hosts down.")
]
OwnBias = Annotated[
    float, flags.assumption("Share by which own estimates are lower for Black hosts.")
]
CarryOver = Annotated[float, flags.assumption("Share of the model's markdown kept in phase 2.")]
Noise = Annotated[float, flags.assumption("Error of own estimates, on the log scale.")]
BidStep = Annotated[float, flags.assumption("Bids are multiples of this.")]


@app.command("simulate", epilog="Example: fairkit bidding simulate design.json --out pilot.csv")
def simulate(
    context: typer.Context,
    design: DesignFile = None,
    participants: flags.Participants = 678,
    out: flags.OutFile = Path("simulated-responses.csv"),
    force: flags.Force = False,
    seed: Seed = 0,
    advice_weight: flags.AdviceWeight = 0.35,
    explanation_effect: flags.ExplanationEffect = 0.1,
    influence_gap: InfluenceGap = 0.0,
    own_bias: OwnBias = 0.0,
    carry_over: CarryOver = 0.0,
    inattention: flags.Inattention = 0.33,
    dropout: flags.Dropout = 0.0,
    noise: Noise = 0.2,
    bid_step: BidStep = 1.0,
) -> None:
    """Simulate participants, to pilot the analysis. They are no evidence about people."""
    from fairkit.studies import save_simulation
    from fairkit.studies.bidding import simulate_responses

    responses = simulate_responses(
        _load(design),
        n_participants=participants,
        random_state=seed,
        **flags.assumptions(context),
    )
    out = save_simulation(responses, out, force=force)
    typer.echo(f"Wrote {len(responses):,} bids of {participants:,} simulated participants to {out}")


@app.command("analyze", epilog="Example: fairkit bidding analyze pilot.csv --out results")
@reads_table
def analyze(
    file: Annotated[
        Path | None,
        typer.Argument(help="A table of responses. Default: a simulated study."),
    ] = None,
    out: Out = Path("fairkit-bidding"),
    design: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The study's design; a column per task needs it."),
    ] = None,
    min_bid: MinBid = 20,
    min_distance: MinDistance = 0.0,
    n_tasks: Annotated[
        int | None,
        typer.Option(metavar="N", help="Fewer bids are unfinished. Default: as in the data."),
    ] = None,
    seed: Seed = 0,
    column: Annotated[
        list[str] | None, _layout("NAME=YOURS", "Your column for bid, L07, ...; repeat it.")
    ] = None,
    attention: Annotated[
        list[str] | None, _layout("COLUMN=ANSWER", "An attention check's right answer.")
    ] = None,
    treatment: Annotated[
        list[str] | None, _layout("YOURS=NAME", "Your name for a treatment, as in 1=control.")
    ] = None,
    race: Annotated[
        list[str] | None, _layout("YOURS=NAME", "Your name for a race, as in B=Black.")
    ] = None,
    keep: Annotated[
        list[str] | None, _layout("COLUMN", "A wide file's column to copy to participants.csv.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Exclude, measure and test a study's responses, and write tables, plots and a report."""
    from fairkit import FairnessWarning
    from fairkit._io.writing import check_folder
    from fairkit.studies import bidding

    check_folder(out, ["report.html"], file, kind="StudyAnalysis")
    if file is None:
        responses = bidding.simulate_responses(_load(design), random_state=seed)
    else:
        responses = bidding.read_responses(
            file,
            columns={name: yours or None for name, yours in _pairs("--column", column).items()},
            design=design,
            attention=_pairs("--attention", attention),
            treatments=_pairs("--treatment", treatment),
            races=_pairs("--race", race),
            keep=split_names(keep),
            **reading,
        )
    with warnings.catch_warnings(action="ignore", category=FairnessWarning):  # printed as notes
        analysis = bidding.analyze(
            responses, min_bid=min_bid, min_distance=min_distance, n_tasks=n_tasks
        )
    report = analysis.save(out)
    typer.echo(analysis.describe())
    typer.echo(f"Report: {report} (tables and plots are beside it)")


@app.command("power", epilog="Example: fairkit bidding power design.json --sizes 100,400 --jobs -1")
def power(
    context: typer.Context,
    design: DesignFile = None,
    sizes: Annotated[
        list[str] | None,
        typer.Option(metavar="N,N,...", help="Numbers recruited. Default: 50,100,200,400,678."),
    ] = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Such as aid_above, or all. Default: the two disparities of phase 1.",
        ),
    ] = None,
    studies: flags.Studies = 200,
    alpha: flags.Alpha = 0.05,
    min_bid: MinBid = 20,
    min_distance: MinDistance = 0.0,
    out: Out = Path("fairkit-power"),
    seed: Seed = 0,
    jobs: Jobs = 1,
    quiet: Quiet = False,
    advice_weight: flags.AdviceWeight = 0.35,
    explanation_effect: flags.ExplanationEffect = 0.1,
    influence_gap: InfluenceGap = 0.0,
    own_bias: OwnBias = 0.0,
    carry_over: CarryOver = 0.0,
    inattention: flags.Inattention = 0.33,
    dropout: flags.Dropout = 0.0,
    noise: Noise = 0.2,
    bid_step: BidStep = 1.0,
) -> None:
    """Estimate each test's power against the number recruited, from simulated studies."""
    from fairkit._io.writing import check_folder
    from fairkit.studies import report_power
    from fairkit.studies.bidding import power_analysis

    check_folder(out, ["power.csv", "power.png"])
    table = power_analysis(
        _load(design),
        n_studies=studies,
        alpha=alpha,
        min_bid=min_bid,
        min_distance=min_distance,
        random_state=seed,
        n_jobs=jobs,
        verbose=not quiet,
        **flags.plan(sizes, measure),
        **flags.assumptions(context),
    )
    typer.echo(report_power(table, out))


def _load(path: Path | None) -> "StudyDesign":
    from fairkit.studies.bidding import StudyDesign

    return StudyDesign.builtin() if path is None else StudyDesign.load(path)


def _pairs(option: str, values: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for value in values or []:
        left, equals, right = (part.strip() for part in value.partition("="))
        if not left or not equals:
            raise ValueError(f"{option} needs two parts joined by '='; got {value!r}.")
        if pairs.setdefault(left, right) != right:
            raise ValueError(f"{option} gives {left!r} twice; give it once.")
    return pairs
