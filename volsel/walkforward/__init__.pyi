from .folds import Fold as Fold, walk_forward as walk_forward
from .runner import Runner as Runner
