from .job import signal as signal
from .model import SeriesModel as SeriesModel
from .monitor import Monitoring as Monitoring
from .signals import Signals as Signals
