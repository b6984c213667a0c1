"""What a user passes as Python objects. A configuration can hold only their names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

NETWORK_ROLES = ("predictor", "selector")


@dataclass(frozen=True)
class UserComponents:
    """Methods, a task, strategies and torch modules, by name. They are no part of a setting's value."""

    objects: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def get(self, name: str) -> Any:
        return self.objects.get(name)

    def describe(self) -> dict[str, str]:
        """For the run's record."""
        inner = {k: getattr(x, "estimator", getattr(x, "positions", x)) for k, x in self.objects.items()}
        return {name: getattr(x, "__qualname__", None) or repr(x) for name, x in inner.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return UserComponents, ()  # a lambda would keep a result from being pickled


NO_COMPONENTS = UserComponents()
