"""The names and defaults that `--help` shows. Imports nothing, so that it answers at once."""

DEFAULT_METHODS = ("soft-abstain", "confidence", "har", "har-leverage", "mean-reversion")
NEURAL_METHODS = ("soft-abstain", "confidence", "selectivenet", "deep-gambler", "self-adaptive")
METHODS = tuple(dict.fromkeys((*DEFAULT_METHODS, *NEURAL_METHODS, "lightgbm")))

TUNING_TRIALS, TUNING_FOLDS = 30, 3
