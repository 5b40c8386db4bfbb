# R's answers for a list of models, as JSON. mixed_models.py and the tests' references use it.
#
#   Rscript mixed_models.R MODELS.json ANSWERS.json
#
# A model has `data` (an R expression), `formula`, `family` and `reml`. It may have `means` (a
# factor), `extras` (named R expressions, in which `m` is the fit and `d` its table) and `precise`
# (take the answers from a second, untimed run of glmer, with tight tolerances).

suppressMessages({library(lmerTest); library(ordinal); library(emmeans); library(jsonlite)})
options(contrasts = c("contr.treatment", "contr.treatment"), warn = -1)
emm_options(lmer.df = "satterthwaite", lmerTest.limit = Inf, msg.interaction = FALSE)
inverse <- function(x) 1 / x

fitter <- function(model, f, d) {
  mixed <- grepl("|", model$formula, fixed = TRUE)
  call <- switch(model$family,
    gaussian = if (mixed) bquote(lmer(.(f), d, REML = .(model$reml))) else bquote(lm(.(f), d)),
    ordinal = if (mixed) bquote(clmm(.(f), data = d)) else bquote(clm(.(f), data = d)),
    negative_binomial = if (mixed) bquote(glmer.nb(.(f), d)) else bquote(MASS::glm.nb(.(f), d)),
    if (mixed) bquote(glmer(.(f), d, family = .(model$family)))
    else bquote(glm(.(f), .(model$family), d)))
  # Like fairkit's, the time includes the table of coefficients and the tests.
  function() {
    m <- eval(call, globalenv())
    tests <- if (inherits(m, "lmerMod")) anova(m)
    list(m = m, coefficients = na.omit(coef(summary(m))), tests = tests)
  }
}

answer <- function(model) {
  d <<- droplevels(as.data.frame(eval(parse(text = model$data))))
  f <- as.formula(model$formula, env = globalenv())
  fit <- fitter(model, f, d)
  seconds <- Inf
  for (i in 1:3) if (i == 1 || seconds < 0.3) {
    seconds <- min(seconds, sum(system.time(found <- fit(), gcFirst = FALSE)[1:2]))
  }
  m <- found$m
  table <- found$coefficients
  if (isTRUE(model$precise)) {  # glmer's own search for the modes stops early
    control <- glmerControl("bobyqa", tolPwrss = 1e-11, nAGQ0initStep = FALSE)
    m <- update(m, start = getME(m, c("theta", "fixef")), control = control)
    table <- coef(summary(m))
  }
  result <- list(
    seconds = seconds, log_likelihood = c(logLik(m)), aic = AIC(m), bic = BIC(m),
    coefficients = data.frame(term = rownames(table), estimate = table[, 1], se = table[, 2]))
  if (NROW(found$tests)) {
    result$tests <- with(found$tests, data.frame(
      term = rownames(found$tests), df = NumDF, df_res = DenDF, F = `F value`, p = `Pr(>F)`))
  }
  if (!is.null(model$means)) {
    means <- as.data.frame(emmeans(m, model$means, data = d))
    result$means <- data.frame(estimate = means$emmean, se = means$SE, df = means$df)
  }
  for (name in names(model$extras)) {
    result[[name]] <- eval(parse(text = model$extras[[name]]), list(m = m))
  }
  if (is.null(model$file)) {  # a table of R's own travels with its answers
    used <- d[intersect(names(d), all.vars(f))]
    result$columns <- lapply(used, function(x) if (is.factor(x)) as.character(x) else c(x))
    result$levels <- lapply(Filter(is.factor, used), levels)
  }
  result
}

paths <- commandArgs(TRUE)
answers <- suppressMessages(lapply(read_json(paths[1]), answer))
write_json(answers, paths[2], auto_unbox = TRUE, digits = I(10), dataframe = "columns", na = "null")
