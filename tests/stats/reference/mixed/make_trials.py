"""Write trials.csv, a simulated experiment, and trials.json, R's answers on it. Needs Rscript."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

FOLDER = Path(__file__).resolve().parent
SCRIPT = FOLDER.parents[3] / "benchmarks" / "mixed_models.R"
PERSON, BOTH = "(1 | person)", "(1 | person) + (1 | item)"


def trials():
    """36 people in three arms answer 12 items."""
    rng = np.random.default_rng(0)
    person, item = np.indices((36, 12)).reshape(2, -1)
    arm, advice, n = person % 3, (person // 3 + item) % 2, len(item)
    site = np.where(arm == 0, person // 3 % 2, 2 + 3 * (arm - 1) + person // 3 % 3)
    level, dose = item % 3, rng.gamma(3, 2, n).round(1)
    latent = 0.4 * arm + 0.5 * advice + 0.4 * np.log(dose + 1) + 0.3 * level - 1.5
    latent += rng.normal(0, 0.7, 36)[person] + rng.normal(0, 0.5, 12)[item]
    latent += rng.normal(0, 0.6, (36, 3))[person, level] + rng.normal(0, 0.08, 36)[person] * dose
    hours, tries = rng.integers(1, 5, n), rng.integers(2, 12, n)
    columns = {
        "person": person,
        "item": item,
        "arm": np.array(["control", "explained", "plain"])[arm],
        "advice": np.array(["biased", "fair"])[advice],
        "site": [f"s{code}" for code in site],
        "level": np.array(["easy", "hard", "usual"])[level],
        "age": rng.integers(20, 60, 36)[person],
        "expert": (rng.random(36) < 0.3).astype(int)[person],
        "dose": dose,
        "hours": hours,
        "tries": tries,
        "y": (latent + rng.normal(size=n)).round(2),
        "yes": (latent + rng.logistic(size=n) > 0).astype(int),
        "hits": rng.binomial(tries, special.expit(latent)),
        "clicks": rng.poisson(hours * np.exp(0.6 * latent) * rng.gamma(2, 0.5, n)),
        "rating": np.digitize(latent + rng.logistic(size=n), [-1, 0.5, 2]) + 1,
    }
    return pd.DataFrame(columns).drop(index=rng.choice(n, 30, replace=False))


def emmeans(call):
    """The estimates, errors, df and, if there are any, p-values of a call of emmeans."""
    return (
        f"{{g <- {call}; s <- summary(g); list(estimate = I(s[[attr(s, 'estName')]]), "
        "se = I(s$SE), df = I(s$df), p = if (!is.null(s$p.value)) I(s$p.value))}"
    )


def model(formula, means=None, family="gaussian", reml=True, rows="TRUE", **extras):
    data = f"subset(read.csv('trials.csv', stringsAsFactors = TRUE), {rows})"
    if family == "ordinal":
        data = f"transform({data}, rating = ordered(rating))"
    options = {"formula": formula, "family": family, "reml": reml, "means": means, "rows": rows}
    return options | {"file": "trials.csv", "data": data, "extras": extras}


# Without b's main effect, lmerTest tests a at the first level of b, and emmeans over all of them.
JOINT_TESTS = (
    "{a <- anova(m); a[1, 3:6] <- joint_tests(m)[1, 2:5]; "
    "data.frame(term = rownames(a), df = a[[3]], df_res = a[[4]], F = a[[5]], p = a[[6]])}"
)
NOT_ALL = "arm != 'plain' | level != 'hard'"
MODELS = {
    "arithmetic": model(f"log(y + 6) ~ arm + log(dose + 1) + I(age^2/100) + {BOTH}", "arm"),
    "poly": model(f"y ~ advice * poly(dose, 2) + {PERSON}", "advice", fitted="head(predict(m))"),
    "scale": model(f"y ~ arm * scale(age, scale = FALSE) + offset(dose/10) + {PERSON}", "arm"),
    "zero_one_factor": model(f"y ~ factor(expert) * advice + {PERSON}", "expert"),
    "zero_one_covariate": model(f"y ~ expert * advice + {PERSON}", "advice"),
    "relevel": model(f'y ~ relevel(arm, ref = "plain") + I(age > 40) + {PERSON}'),
    "nested": model(
        f"y ~ arm/site + advice + {PERSON}",
        "advice",
        arms=emmeans("emmeans(m, 'arm')"),
        tests=JOINT_TESTS,
    ),
    "no_main_effect": model(f"y ~ arm + arm:level + {PERSON}", "arm", tests=JOINT_TESTS),
    "no_intercept": model(f"y ~ 0 + arm + arm:dose + {PERSON}", "arm"),
    "empty_cell": model(
        f"y ~ arm * level + advice + {PERSON}",
        "arm",
        rows=NOT_ALL,
        pairs=emmeans("pairs(emmeans(m, ~ level | arm), adjust = 'holm')"),
        additive=emmeans("pairs(emmeans(m, ~ advice | arm * level))"),
    ),
    "double_bar": model("y ~ level + dose + (level + dose || person)", "level"),
    "maximum_likelihood": model(
        "y ~ arm + dose + (dose | person) + (1 | item)",
        reml=False,
        fitted="head(predict(m))",
        typical="head(predict(m, re.form = NA))",
        sds="as.data.frame(VarCorr(m))$sdcor",
    ),
    "follow_ups": model(
        f"y ~ arm * dose + advice * level + {BOTH}",
        slopes=emmeans("emtrends(m, 'arm', 'dose')"),
        at=emmeans("pairs(emmeans(m, ~ arm | dose, at = list(dose = c(2, 9))), adjust = 'holm')"),
        tukey=emmeans("pairs(emmeans(m, 'arm'))"),
        planned=emmeans(
            "contrast(emmeans(m, ~ arm | advice), adjust = 'holm', "
            "list(any = c(-1, 0.5, 0.5), explanation = c(0, 1, -1)))"
        ),
        ratio=f"anova(m, lmer(y ~ arm + dose + advice + {BOTH}, d))[c(1:4, 6:8)]",
    ),
    "least_squares": model("y ~ arm * advice + dose", "arm", r_squared="summary(m)$r.squared"),
    "cbind": model(
        f"cbind(hits, tries - hits) ~ arm + advice + {BOTH}",
        "arm",
        "binomial",
        fitted="head(predict(m, type = 'response'))",
    ),
    "poisson": model(
        f"clicks ~ arm + advice + offset(log(hours)) + {BOTH}",
        "arm",
        "poisson",
        fitted="head(predict(m, type = 'response'))",
        rates=emmeans("emmeans(m, 'arm', type = 'response')"),
    ),
    "negative_binomial": model(
        f"clicks ~ arm + advice + offset(log(hours)) + {PERSON}",
        "arm",
        "negative_binomial",
        dispersion="getME(m, 'glmer.nb.theta')",
    ),
    "negative_binomial_fixed": model(
        "clicks ~ arm + log(dose)", "arm", "negative_binomial", dispersion="m$theta"
    ),
    "ordinal": model(
        f"rating ~ arm + advice + log(dose) + {PERSON}",
        "arm",
        "ordinal",
        answers=emmeans("emmeans(m, ~ arm | rating, mode = 'prob', data = d)"),
    ),
}

if __name__ == "__main__":
    trials().to_csv(FOLDER / "trials.csv", index=False)
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "models.json"), Path(folder, "answers.json")
        given.write_text(json.dumps(MODELS))
        subprocess.run(["Rscript", SCRIPT, given, found], check=True, cwd=FOLDER)
        answers = json.loads(found.read_text())
    lines = []
    for name, case in MODELS.items():
        del answers[name]["seconds"], case["file"], case["data"], case["extras"]
        lines.append(f"{json.dumps(name)}: {json.dumps({'model': case} | answers[name])}")
    (FOLDER / "trials.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
