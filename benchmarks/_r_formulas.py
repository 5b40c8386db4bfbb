"""Models from the help pages and vignettes of lme4, ordinal and emmeans.

`data` is the R expression that gives each one's table, and `means` a factor whose marginal means
are compared too. Two differ from their source: soup has the logit link, and cbpp2's shares with
weights are written with cbind.
"""


def model(data, formula, means=None, family="gaussian", reml=True, precise=False):
    options = {"means": means, "family": family, "reml": reml, "precise": precise}
    return {"data": data, "formula": formula, **options}


HERDS = "cbind(incidence, size - incidence) ~ period"

MODELS = [
    # lme4
    model("Dyestuff", "Yield ~ 1 | Batch"),
    model("Dyestuff2", "Yield ~ 1 | Batch"),
    model("Pastes", "strength ~ (1 | batch/cask)"),
    model("Penicillin", "diameter ~ (1 | plate) + (1 | sample)"),
    model("sleepstudy", "Reaction ~ Days + (Days | Subject)"),
    model("sleepstudy", "Reaction ~ Days + (Days || Subject)"),
    model("transform(sleepstudy, Days2 = Days)", "Reaction ~ Days + Days2 + (1 | Subject)"),
    model("cake", "angle ~ recipe * temperature + (1 | recipe:replicate)", "recipe", reml=False),
    model("cake", "angle ~ recipe + temp + (1 | recipe:replicate)", "recipe", reml=False),
    model("nlme::Orthodont", "distance ~ age + (age | Subject)"),
    model(
        "nlme::Orthodont", 'distance ~ age + (age | Subject) + (0 + dummy(Sex, "Female") | Subject)'
    ),
    model("InstEval", "y ~ service * dept + (1 | s) + (1 | d)", "service"),
    model("cbpp", f"{HERDS} + (1 | herd)", "period", "binomial"),
    model("transform(cbpp, obs = 1:56)", f"{HERDS} + (1 | herd) + (1 | obs)", "period", "binomial"),
    model("cbpp2", f"{HERDS} + treatment + avg_size + (1 | herd)", "treatment", "binomial"),
    model(
        "VerbAgg",
        "r2 ~ (Anger + Gender + btype + situ)^2 + (1 | id) + (1 | item)",
        "btype",
        "binomial",
        precise=True,
    ),
    model("salamander", "Mate ~ (1 | Female) + (1 | Male) + Cross", "Cross", "binomial"),
    model(
        "toenail",
        "outcome ~ time * treatment + (1 | patientID)",
        "treatment",
        "binomial",
        precise=True,
    ),
    model(
        "gopherdat2",
        "shells ~ factor(year) + prev + offset(log(Area)) + (1 | Site)",
        "year",
        "poisson",
    ),
    model(
        "{set.seed(101); within(expand.grid(f1 = factor(1:3), f2 = LETTERS[1:2], g = 1:9, n = 1:15)"
        ", y <- rnbinom(810, mu = 5 * (-4 + as.integer(f1) + 4 * as.numeric(f2)), size = 0.5))}",
        "y ~ f1 * f2 + (1 | g)",
        "f1",
        "negative_binomial",
    ),
    # ordinal
    model("wine", "rating ~ temp + contact + (1 | judge)", "temp", "ordinal"),
    model("wine", "rating ~ temp * contact", "temp", "ordinal"),
    model("soup", "SURENESS ~ PROD + (1 | RESP) + (1 | RESP:PROD)", "PROD", "ordinal"),
    model("soup", "SURENESS ~ PRODID * DAY", "PRODID", "ordinal"),
    # emmeans
    model(
        "nlme::Oats[-c(1, 2, 3, 5, 8, 13, 21, 34, 55), ]",
        "yield ~ Variety + factor(nitro) + (1 | Block/Variety)",
        "nitro",
    ),
    model("ChickWeight", "sqrt(weight) ~ Time * Diet + (1 + Time | Chick)", "Diet"),
    model("pigs", "log(conc + 2) ~ source * factor(percent)", "source"),
    model("pigs", "inverse(conc) ~ source + factor(percent)", "percent"),
    model("pigs", "conc ~ poly(percent, degree = 3)"),
    model("auto.noise", "noise/10 ~ size * type * side", "size"),
    model("fiber", "strength ~ machine * sqrt(diameter)", "machine"),
    model("fiber", "scale(strength) ~ machine * scale(diameter)", "machine"),
    model("feedlot", "swt ~ ewt + herd * diet", "herd"),
    model("nutrition", "gain ~ (age + group + race)^2", "age"),
    model("mtcars", "mpg ~ poly(disp, degree = 2) * (factor(cyl) + factor(am))", "cyl"),
    model("mtcars", "mpg ~ factor(cyl) + disp + I(disp^2)", "cyl"),
    model(
        "mtcars",
        "mpg ~ factor(cyl) * am + disp + hp + drat + log(wt) + vs + factor(gear) + factor(carb)",
        "cyl",
    ),
    model("neuralgia", "Pain ~ Treatment * Sex + Age", "Treatment", "binomial"),
    model("InsectSprays", "count ~ spray", "spray", "poisson"),
    model(
        "MASS::Insurance",
        "Claims ~ District + Group + Age + offset(log(Holders))",
        "Age",
        "poisson",
    ),
]
