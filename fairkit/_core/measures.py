"""The measures of a study in words, for its plots and its reports."""

_TITLES = {
    "influence": "Influence of the advice",
    "weight": "Weight of advice",
    "agreement": "Agreement with the advice",
    "distance": "Distance from the advice",
    "answer": "Answers overall",
    "disparity": "Gap between the groups",
    "pair_disparity": "Gap on counterfactual pairs",
    "later_disparity": "Gap once the advice is gone",
    "influence_gap": "Gap in influence",
    "weight_gap": "Gap in the weight of advice",
    "accuracy": "Accuracy",
    "error": "Mean error",
    "brier": "Brier score",
    "follows_wrong_advice": "Agreement with wrong advice",
    "rejects_right_advice": "Disagreement with right advice",
    "confidence": "Confidence",
    "seconds": "Time per case",
}


def measure_title(measure: str) -> str:
    """A measure's name in words. Other names stay as they are."""
    match measure.split("_"):
        case ["dd", "phase1" | "phase2" as phase, tasks]:
            which = "all tasks" if tasks == "all" else "counterfactual pair"
            return f"Demographic disparity, phase {phase[-1]}, {which}"
        case ["aid", side]:
            return f"Influence disparity, advice {side} the control mean"
    return _TITLES.get(measure, measure)
