from .facts import DataFacts as DataFacts
from .panel import Panel as Panel, read_panel as read_panel
