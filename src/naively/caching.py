"""`cached_property` as Python has it from 3.12 on.

That of 3.11 holds one lock for all instances. Threads queue on it, and a child that is forked
while another thread holds it waits for ever.
"""

import functools
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property  # noqa: TID251
else:

    class cached_property(functools.cached_property):  # noqa: TID251
        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            # From then on the instance's own attribute hides this descriptor.
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))
