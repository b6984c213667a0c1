from .simulator import Simulator as Simulator
from .strategies import Strategy as Strategy
