from .base import Task as Task, TaskData as TaskData
from .panel import PanelTask as PanelTask
