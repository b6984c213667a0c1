from .classifier import SoftAbstainClassifier as SoftAbstainClassifier
from .splitter import WalkForward as WalkForward
