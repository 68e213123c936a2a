"""What `learn` needs of `typing` at run time, without the 14 ms that its import takes on PyPy."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NamedTuple, Protocol
else:
    from collections import namedtuple

    class _NamedTupleMaker(type):
        def __new__(cls, name, bases, members):
            if not bases:
                return super().__new__(cls, name, bases, members)
            fields = members["__annotations__"]
            defaults = [members[field] for field in fields if field in members]
            made = namedtuple(name, fields, defaults=defaults, module=members["__module__"])
            made.__doc__, made.__annotations__ = members.get("__doc__"), fields
            return made

    class NamedTuple(metaclass=_NamedTupleMaker):
        """For a class with fields and no methods."""

    Protocol = object

__all__ = ["NamedTuple", "Protocol"]
