"""The market command."""

import math
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from fairkit.cli._options import Out, Quiet, Seed, show_and_save, split_names

app = typer.Typer()


def _about_market(text: str, metavar: str = "NUMBER") -> Any:
    return typer.Option(help=text, rich_help_panel="The market", metavar=metavar)


@app.command("market")
def market(
    flags: typer.Context,
    policy: Annotated[
        list[str] | None,
        typer.Option(
            help="uniform, directed, ranked or ranked-stake; repeat it or use commas.",
            show_default="the first three",
            metavar="NAME",
        ),
    ] = None,
    arrivals: Annotated[
        int, typer.Option(min=1, metavar="N", help="New workers in each period.")
    ] = 200,
    periods: Annotated[
        int, typer.Option(min=2, metavar="N", help="Periods, warm-up included.")
    ] = 600,
    threshold_d: Annotated[
        float,
        typer.Option(
            metavar="NUMBER", help="Log odds above which an employer is called discriminating."
        ),
    ] = 1.5,
    threshold_n: Annotated[
        float,
        typer.Option(metavar="NUMBER", help="She is cleared when they fall below minus this."),
    ] = 1.5,
    lifetime: Annotated[int, _about_market("Periods that each agent stays.", "N")] = 50,
    high_skill_share: Annotated[float, _about_market("Share of workers of high skill.")] = 0.5,
    minority_share: Annotated[float, _about_market("Share of workers in the minority.")] = 0.3,
    discriminating_share: Annotated[
        float, _about_market("Share of employers who discriminate.")
    ] = 0.3,
    prior_weight: Annotated[float, _about_market("Reviews that the prior is worth.")] = 10,
    prior_ratio: Annotated[
        float, _about_market("Scales their prior about minority workers; 1 is no bias.")
    ] = 0.3,
    taste_penalty: Annotated[float, _about_market("A bias that reviews never remove.")] = 0.0,
    review_probability: Annotated[float, _about_market("Chance that a hire is reviewed.")] = 0.5,
    discount: Annotated[float, _about_market("Discount factor per period.")] = 0.95,
    employers_per_worker: Annotated[float, _about_market("1 is a balanced market.")] = 1.0,
    ex_ante: Annotated[
        tuple[float, float],
        _about_market("Range of the uniform term known before hiring.", metavar="LOW HIGH"),
    ] = (-1.0, 0.2),
    ex_post: Annotated[
        tuple[float, float],
        _about_market("Range of the uniform term learnt after hiring.", metavar="LOW HIGH"),
    ] = (-1.0, 1.0),
    out: Out = Path("fairkit-market"),
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Simulate hiring on reviews, and compare matching policies.

    Writes market.csv, with a row per policy; welfare.csv, by policy and skill; market.png; and
    exact.png, with the exact answers under uniform matching.

    Example: `fairkit simulate market --policy directed,ranked --prior-ratio 0.5`
    """
    from fairkit._io.writing import check_folder
    from fairkit.simulation import ReviewMarket

    given = {field.name: flags.params[field.name] for field in fields(ReviewMarket)}
    terms = {"ex_ante": _uniform("--ex-ante", *ex_ante), "ex_post": _uniform("--ex-post", *ex_post)}
    model = ReviewMarket(**given | terms)
    names = split_names([name.lower().replace("_", "-") for name in policy or []])
    check_folder(out, ["market.csv", "welfare.csv", "market.png", "exact.png"], kind="market")
    comparison = model.compare(
        names or ("uniform", "directed", "ranked"),
        arrivals,
        periods,
        seed,
        verbose=not quiet,
        threshold_discriminating=threshold_d,
        threshold_non_discriminating=threshold_n,
    )
    show_and_save(comparison, out)


def _uniform(option: str, low: float, high: float) -> Any:
    from scipy import stats

    if not (low < high and math.isfinite(high - low)):
        raise ValueError(f"{option} takes two numbers, the lower first; got {low:g} {high:g}.")
    return stats.uniform(low, high - low)
