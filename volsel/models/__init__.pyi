from .base import FitResult as FitResult, Method as Method, Model as Model
from .networks import NeuralModel as NeuralModel, fit_networks as fit_networks
