"""What a .x file declares (RFC 4506, 6; RFC 5531, 12)."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field


class Unsupported(Exception):
    """Stops the build. `place` is "file:line"."""

    def __init__(self, place: str, reason: str) -> None:
        super().__init__(f"{place}: error: {reason}")

    @staticmethod
    def together(errors: list[Unsupported], note: str) -> Unsupported:
        first = errors[0]
        first.args = ("\n".join([*map(str, errors), note]),)
        return first


@dataclass(frozen=True)
class Builtin:
    c_type: str
    operation: str  # The member of rdmarpc::xdr::Writer and Reader that codes it.
    max_bytes: int | None
    is_exact: bool = True  # Every value has that size.


def _builtins() -> dict[str, Builtin]:
    words = (
        "int u_int char u_char short u_short long u_long int8_t uint8_t u_int8_t "
        "int16_t uint16_t u_int16_t int32_t uint32_t u_int32_t "
        "enum_t rpcprog_t rpcvers_t rpcproc_t rpcprot_t rpcport_t"
    )
    hypers = "quad_t u_quad_t int64_t uint64_t u_int64_t"
    return {
        **{name: Builtin(name, "word", 4) for name in words.split()},
        **{name: Builtin(name, "hyper", 8) for name in hypers.split()},
        "bool": Builtin("bool_t", "boolean", 4),
        "float": Builtin("float", "real", 4),
        "double": Builtin("double", "real", 8),
        "bool_t": Builtin("bool_t", "boolean", 4),
        "netobj": Builtin("::netobj", "net_object", 1028, is_exact=False),
        "netbuf": Builtin("::netbuf", "net_buffer", None, is_exact=False),
        "opaque_auth": Builtin("::opaque_auth", "opaque_auth", 408, is_exact=False),
        "authsys_parms": Builtin("::authunix_parms", "auth_sys", 340, is_exact=False),
        "authunix_parms": Builtin("::authunix_parms", "auth_sys", 340, is_exact=False),
        "des_block": Builtin("::des_block", "des_key", 8),
    }


BUILTINS = _builtins()


class Shape(enum.Enum):
    ONE = enum.auto()
    OPTIONAL = enum.auto()
    FIXED = enum.auto()
    VARIABLE = enum.auto()


@dataclass
class Declaration:
    place: str
    type: str  # A definition, a builtin, a foreign type, "opaque", "string" or "void".
    name: str = ""  # As the file has it, which rpcgen uses for its own names, such as NAME_len.
    shape: Shape = Shape.ONE
    bound: str = ""  # A C expression; empty for none.
    bulk: bool = False


@dataclass
class Typedef:
    place: str
    name: str
    declaration: Declaration


@dataclass
class Enumeration:
    place: str
    name: str
    members: list[str]


@dataclass
class Struct:
    place: str
    name: str
    fields: list[Declaration]


@dataclass
class Arm:
    cases: list[str]  # Empty for the default arm.
    declaration: Declaration


@dataclass
class Union:
    place: str
    name: str
    discriminant: Declaration
    arms: list[Arm]


Definition = Typedef | Enumeration | Struct | Union


@dataclass
class Procedure:
    place: str
    name: str
    number: str
    arguments: list[Declaration]
    argument: Declaration  # All of them: void, the only one, or the struct that `rpcgen -N` makes.
    result: Declaration
    max_reply: int | None = None  # What MAX_REPLY gives for it.


@dataclass
class Version:
    program: str
    name: str
    number: str
    procedures: list[Procedure]


@dataclass
class Specification:
    definitions: dict[str, Definition] = field(default_factory=dict)
    versions: list[Version] = field(default_factory=list)
    passed_through: list[str] = field(default_factory=list)  # The lines that start with "%".
    renamed: dict[str, str] = field(default_factory=dict)  # Names that are keywords of C++.
    macros: set[str] = field(default_factory=set)  # Constants, programs, versions and procedures.
    macro_prefix: str = ""  # For the constants that stand in for macros_in_the_way().
    default_reply: int | None = None  # For replies that have no bound, or too large a one.

    def cxx(self, name: str) -> str:
        """How generated code spells a name or a constant of this file."""
        prefix = self.macro_prefix if name in self.macros and not name.isupper() else ""
        return prefix + self.renamed.get(name, name)

    def macros_in_the_way(self) -> list[str]:
        """Generated code has no name in capitals, so only the others can spoil it."""
        return sorted(self.renamed.get(each, each) for each in self.macros if not each.isupper())

    def is_foreign(self, name: str) -> bool:
        """Whether a type is left to a C header, and its xdr_ routine."""
        return not (name in ("string", "opaque", "void") or name in BUILTINS
                    or name in self.definitions)

    def foreign_types(self) -> list[str]:
        used = [each for whole in self.definitions.values() for each in declarations_of(whole)]
        used += [each for whole in self.procedures() for each in (whole.argument, whole.result)]
        return sorted({each.type for each in used if self.is_foreign(each.type)})

    def procedures(self) -> list[Procedure]:
        return [each for version in self.versions for each in version.procedures]

    def resolve(self, declaration: Declaration) -> Declaration:
        """Looks through typedefs, down to an array, a pointer or a type of its own."""
        definition = self.definitions.get(declaration.type)
        if declaration.shape is Shape.ONE and isinstance(definition, Typedef):
            return self.resolve(definition.declaration)
        return declaration


def declarations_of(definition: Definition) -> list[Declaration]:
    if isinstance(definition, Typedef):
        return [definition.declaration]
    if isinstance(definition, Struct):
        return definition.fields
    if isinstance(definition, Union):
        return [definition.discriminant, *(arm.declaration for arm in definition.arms)]
    return []
