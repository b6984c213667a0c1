from .comparison import Comparison as Comparison
from .result import Result as Result
from .series_result import BacktestResult as BacktestResult
from .stored import load_run as load_run
