"""The names and defaults that `--help` shows. Imports nothing, so that it answers at once."""

NEXT_DAY_RULES = ("har", "har-leverage", "mean-reversion")
LOAN_RULES = ("grade", "hazard")
RULES_OF = {
    "direction": (*NEXT_DAY_RULES, "persistence"),
    "above-mean": ("har", "har-leverage", "persistence"),
    "above-implied": ("har", "har-leverage", "persistence", "majority"),
    "label": ("logistic", "persistence", "majority"),
    "loans": LOAN_RULES,
}
"""The simple rules that each target must beat. A run holds them unless it names its methods."""

DEFAULT_NETWORKS = ("soft-abstain", "confidence")
NEURAL_METHODS = (*DEFAULT_NETWORKS, "selectivenet", "deep-gambler", "self-adaptive")
METHODS = (*NEURAL_METHODS, "lightgbm", *NEXT_DAY_RULES, "persistence", "majority", "logistic", *LOAN_RULES)

STRATEGIES = ("direction", "vol-target", "instrument", "variance-swap")

TUNING_TRIALS, TUNING_FOLDS = 30, 3
