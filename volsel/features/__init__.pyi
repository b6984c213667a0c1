from .samples import Samples as Samples
from .volatility import panel_samples as panel_samples
