from .atomic import write_whole as write_whole
from .migrations import migrate as migrate
from .run import Run as Run
