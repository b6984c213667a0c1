"""Walk-forward folds, running them, and the folder that stores a run."""
