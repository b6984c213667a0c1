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

SWEEPS = {
    "share": (0.1, 0.2, 0.5, 0.8),
    "noise_gap": (0.2, 0.3, 0.4, 0.5),
    "beta": (1.0, 2.0, 4.0, 8.0),
    "eta": (0.0, 0.25, 2.0, 8.0),
}
"""What a benchmark can vary, with the values that it takes unless others are given."""
