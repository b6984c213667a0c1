from .ingested import IngestedLoans as IngestedLoans
from .model import FittedModel as FittedModel, fit_loans as fit_loans
from .result import LoanResult as LoanResult
from .task import LoanTask as LoanTask
