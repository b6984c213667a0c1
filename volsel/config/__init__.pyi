from .files import as_settings as as_settings, configure as configure
from .merge import build_config as build_config
from .model import Settings as Settings
from .schema import Config as Config
