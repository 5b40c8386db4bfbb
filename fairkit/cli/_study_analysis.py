"""The commands that simulate your own study, analyse it and plan its size."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from fairkit.cli import _simulating as flags
from fairkit.cli._options import Jobs, Out, Quiet, Reading, Seed, reads_table, split_names

app = typer.Typer()

_STUDY = "The study's folder or its study.toml."
StudyPath = Annotated[Path, typer.Argument(help=_STUDY)]
Effects = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=X",
        help="What an arm or condition adds to the advice's weight, as in expert=0.15; repeat it.",
    ),
]
ExplanationEffect = Annotated[
    float | None, flags.assumption("What an explanation adds. Default: 0.1, or 0 with --effect.")
]
InfluenceGap = Annotated[float, flags.assumption("Extra weight on the protected group's cases.")]
OwnBias = Annotated[
    float, flags.assumption("How much lower own answers are for that group, in the answer's units.")
]
Skill = Annotated[float, flags.assumption("How well people's views follow the truth, 0 to 1.")]
Noise = Annotated[float, flags.assumption("An answer's error, relative to the cases' spread.")]
SecondThoughts = Annotated[
    float, flags.assumption("The share of first answers that people think over afresh.")
]


@app.command("simulate", epilog="Example: fairkit study simulate loans --out pilot.csv")
def simulate(
    context: typer.Context,
    study: StudyPath,
    participants: flags.Participants = 300,
    out: flags.OutFile = Path("simulated-responses.csv"),
    force: flags.Force = False,
    seed: Seed = 0,
    advice_weight: flags.AdviceWeight = 0.35,
    effect: Effects = None,
    explanation_effect: ExplanationEffect = None,
    influence_gap: InfluenceGap = 0.0,
    own_bias: OwnBias = 0.0,
    skill: Skill = 0.5,
    noise: Noise = 0.6,
    second_thoughts: SecondThoughts = 0.1,
    inattention: flags.Inattention = 0.05,
    dropout: flags.Dropout = 0.05,
) -> None:
    """Simulate participants, to pilot the analysis. They are no evidence about people."""
    from fairkit.studies import save_simulation
    from fairkit.studies.advice import simulate_responses

    responses = simulate_responses(
        study,
        n_participants=participants,
        effects=_effects(effect),
        random_state=seed,
        **flags.assumptions(context),
    )
    out = save_simulation(responses, out, force=force)
    typer.echo(f"Wrote {len(responses):,} rows of {participants:,} simulated participants to {out}")


@app.command(
    "analyze", epilog="Example: fairkit study analyze pilot.csv --study loans --out results"
)
@reads_table
def analyze(
    responses: Annotated[Path, typer.Argument(help="The export's responses.csv, or a simulation.")],
    study: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help=f"{_STUDY} An export needs none.")
    ] = None,
    out: Out = Path("fairkit-study"),
    covariate: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A question to adjust for; repeat it.")
    ] = None,
    background: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Holds the covariates. Default: the export's own."),
    ] = None,
    keep_all: Annotated[
        bool, typer.Option("--keep-all", help="Keep those who left early or failed a check.")
    ] = False,
    models: Annotated[bool, typer.Option(help="Fit mixed models as a sensitivity check.")] = True,
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Test what the advice and each factor did, and write tables, a plot and a report."""
    from fairkit import FairnessWarning
    from fairkit._io.writing import check_folder
    from fairkit.studies import advice

    check_folder(out, ["report.html"], responses, kind="AdviceAnalysis")
    with warnings.catch_warnings(action="ignore", category=FairnessWarning):  # printed as notes
        analysis = advice.analyze(
            responses,
            study,
            covariates=split_names(covariate),
            background=background,
            keep_all=keep_all,
            models=models,
            verbose=not quiet,
            **reading,
        )
    report = analysis.save(out)
    typer.echo(f"{analysis.describe()}\nReport: {report} (its tables and plot are beside it)")


@app.command("power", epilog="Example: fairkit study power loans --sizes 150,300 --jobs -1")
def power(
    context: typer.Context,
    study: StudyPath,
    sizes: Annotated[
        list[str] | None,
        typer.Option(metavar="N,N,...", help="Numbers recruited. Default: 60,150,300,600."),
    ] = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Such as accuracy, or all. Default: the main two."),
    ] = None,
    studies: flags.Studies = 200,
    alpha: flags.Alpha = 0.05,
    out: Out = Path("fairkit-power"),
    seed: Seed = 0,
    jobs: Jobs = 1,
    quiet: Quiet = False,
    advice_weight: flags.AdviceWeight = 0.35,
    effect: Effects = None,
    explanation_effect: ExplanationEffect = None,
    influence_gap: InfluenceGap = 0.0,
    own_bias: OwnBias = 0.0,
    skill: Skill = 0.5,
    noise: Noise = 0.6,
    second_thoughts: SecondThoughts = 0.1,
    inattention: flags.Inattention = 0.05,
    dropout: flags.Dropout = 0.05,
) -> None:
    """Estimate each term's power against the number recruited, from simulated studies."""
    from fairkit._io.writing import check_folder
    from fairkit.studies import report_power
    from fairkit.studies.advice import power_analysis

    check_folder(out, ["power.csv", "power.png"])
    table = power_analysis(
        study,
        effects=_effects(effect),
        n_studies=studies,
        alpha=alpha,
        random_state=seed,
        n_jobs=jobs,
        verbose=not quiet,
        **flags.plan(sizes, measure),
        **flags.assumptions(context),
    )
    typer.echo(report_power(table, out))


def _effects(pairs: list[str] | None) -> dict[str, float]:
    from fairkit import InputError
    from fairkit._io.numbers import parse_number

    effects = {}
    for pair in pairs or []:
        name, _, size = (part.strip() for part in pair.rpartition("="))
        if not name or name in effects:
            raise InputError(f"--effect needs each name once, as in expert=0.15; got {pair!r}.")
        effects[name] = parse_number("effects", size)
    return effects
