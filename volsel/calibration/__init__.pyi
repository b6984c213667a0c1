from .forecast import Forecast as Forecast, HeldOut as HeldOut
from .thresholds import choose_threshold as choose_threshold
