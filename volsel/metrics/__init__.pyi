from .figures import evaluate as evaluate
from .risk import RiskCoverage as RiskCoverage
