"""Writes one function for each type, which both encodes and decodes rpcgen's C struct."""

from __future__ import annotations

from model import (
    BUILTINS,
    Declaration,
    Definition,
    Enumeration,
    Shape,
    Specification,
    Struct,
    Typedef,
    Union,
)


def indent(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _routine(name: str) -> list[str]:
    """Calls a foreign type's xdr_ routine. C lets a header leave that undeclared, and some do."""
    return [
        f'extern "C" bool_t rdmarpc_undeclared_{name}(XDR*, void*) __asm__("xdr_{name}");',
        f"inline constexpr auto routine_{name} = [](XDR* xdrs_, auto* value_) -> bool_t {{",
        f"  if constexpr (requires {{ xdr_{name}(xdrs_, value_); }}) {{",
        f"    return xdr_{name}(xdrs_, value_);",
        "  } else {",
        f"    return rdmarpc_undeclared_{name}(xdrs_, value_);",
        "  }",
        "};",
    ]


class Coders:
    def __init__(self, specification: Specification) -> None:
        self.specification = specification
        self.cxx = specification.cxx

    def all(self) -> list[str]:
        definitions = self.specification.definitions.values()
        lines = [line for name in self.specification.foreign_types() for line in _routine(name)]
        lines += [f"{self.signature(each.name)};" for each in definitions]
        for each in definitions:
            lines += ["", self.signature(each.name) + " {", *indent(self.body(each)), "}"]
        return lines

    def signature(self, name: str) -> str:
        return f"template <typename Io_> void code_{name}(Io_& io_, ::{self.cxx(name)}& value_)"

    def body(self, definition: Definition) -> list[str]:
        if isinstance(definition, Enumeration):
            members = ", ".join(f"::{self.cxx(each)}" for each in definition.members)
            return [f"io_.enumeration(value_, {{{members}}});"]
        if isinstance(definition, Typedef):
            return self.statement(definition.declaration, "value_")
        if isinstance(definition, Struct):
            return self.struct(definition)
        return self.union(definition)

    def struct(self, definition: Struct) -> list[str]:
        last = self.specification.resolve(definition.fields[-1])
        if last.shape is not Shape.OPTIONAL or last.type != definition.name:
            return self.fields(definition.fields, "value_.")
        # A linked list is coded in a loop, so that its length costs no stack.
        step = f"node_ = io_.follow(node_->{self.cxx(definition.fields[-1].name)})"
        fields = self.fields(definition.fields[:-1], "node_->")
        return [f"for (auto* node_ = &value_; node_ != nullptr; {step}) {{", *indent(fields), "}"]

    def fields(self, fields: list[Declaration], owner: str) -> list[str]:
        return [
            line for each in fields for line in self.statement(each, owner + self.cxx(each.name))
        ]

    def union(self, definition: Union) -> list[str]:
        lines = self.fields([definition.discriminant], "value_.")
        builtin = BUILTINS.get(self.specification.resolve(definition.discriminant).type)
        is_hyper = builtin is not None and builtin.operation == "hyper"
        cast = f"static_cast<std::uint{64 if is_hyper else 32}_t>"
        lines += [
            "if (!io_.ok()) return;",
            f"switch ({cast}(value_.{self.cxx(definition.discriminant.name)})) {{",
        ]
        for arm in definition.arms:
            labels = [f"case {cast}({self.cxx(each)}):" for each in arm.cases]
            code = self.fields([arm.declaration], f"value_.{definition.name}_u.")
            lines += indent([*(labels or ["default:"]), *indent([*code, "break;"])])
        if all(arm.cases for arm in definition.arms):
            lines += ["  default:", "    io_.require(false);"]
        return [*lines, "}"]

    def statement(self, declaration: Declaration, value: str) -> list[str]:
        """Codes the C lvalue `value`."""
        prefix = "bulk_" if declaration.bulk else ""
        if declaration.bulk:
            declaration = self.specification.resolve(declaration)
        kind, shape = declaration.type, declaration.shape
        bound = self.cxx(declaration.bound) or "UINT32_MAX"
        counted = f"{value}.{declaration.name}_val, {value}.{declaration.name}_len, {bound}"
        if kind == "void":
            return []
        if kind == "string":
            return [f"io_.{prefix}string({value}, {bound});"]
        if kind == "opaque" and shape is Shape.FIXED:
            return [f"io_.fixed({value}, {bound});"]
        if kind == "opaque":
            return [f"io_.{prefix}opaque({counted});"]
        if shape is Shape.ONE:
            return [self.element(kind, value)]
        each = f"[&](auto& item_) {{ {self.element(kind, 'item_')} }}"
        if shape is Shape.FIXED:
            return [f"io_.each({value}, {bound}, {each});"]
        if shape is Shape.VARIABLE:
            return [f"io_.array({counted}, {each});"]
        return [f"io_.optional({value}, {each});"]

    def element(self, kind: str, value: str) -> str:
        if kind in self.specification.definitions:
            return f"code_{kind}(io_, {value});"
        if self.specification.is_foreign(kind):
            return f"::rdmarpc::xdr::code_foreign(io_, {value}, routine_{kind});"
        return f"io_.{BUILTINS[kind].operation}({value});"
