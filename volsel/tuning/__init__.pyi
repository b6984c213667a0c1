from .search import TuneResult as TuneResult, run_tuning as run_tuning
