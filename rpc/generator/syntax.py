"""Parses a .x file that the C preprocessor has been over."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from model import (
    Arm,
    Declaration,
    Definition,
    Enumeration,
    Procedure,
    Shape,
    Specification,
    Struct,
    Typedef,
    Union,
    Unsupported,
    Version,
)

TOKEN = re.compile(r'"[^"]*"|-?\w+|\S', re.ASCII)
LINE_MARKER = re.compile(r'# (\d+) "(.*)"')
NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
VALUE = re.compile(r'-?\w+|"[^"]*"', re.ASCII)
END = "the end of the file"

C_KEYWORDS = frozenset(
    """asm auto bool break case char const continue default do double else enum extern float for
    goto if inline int long register return short signed sizeof static struct switch typedef typeof
    union unsigned void volatile while""".split()
)
ONLY_CXX_KEYWORDS = frozenset(
    """alignas alignof and and_eq bitand bitor catch char8_t char16_t char32_t class co_await
    co_return co_yield compl concept const_cast consteval constexpr constinit decltype delete
    dynamic_cast explicit export false friend mutable namespace new noexcept not not_eq nullptr
    operator or or_eq private protected public reinterpret_cast requires static_assert static_cast
    template this thread_local throw true try typeid typename using virtual wchar_t xor
    xor_eq""".split()
)


@dataclass
class Token:
    place: str
    text: str


def tokenize(text: str) -> Iterator[Token]:
    file, number = "", 1
    for line in text.split("\n"):
        if marker := LINE_MARKER.match(line):
            file, number = marker[2], int(marker[1])
            continue
        if not line.lstrip().startswith(("%", "#")):  # rpcgen copies these into its header.
            yield from (Token(f"{file}:{number}", each) for each in TOKEN.findall(line))
        number += 1
    yield Token(f"{file}:{max(number - 2, 1)}", END)


class Parser:
    def __init__(self, text: str) -> None:
        self.tokens = list(tokenize(text))
        self.position = 0
        passed_through = [line for line in text.split("\n") if line.lstrip().startswith("%")]
        self.specification = Specification(passed_through=passed_through)

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    def unexpected(self, wanted: str) -> Unsupported:
        found = END if self.token.text == END else ascii(self.token.text)
        return Unsupported(self.token.place, f"expected {wanted}, and found {found}")

    def accept(self, *choices: str) -> str:
        text = self.token.text
        if text not in choices:
            return ""
        self.position += 1
        return text

    def expect(self, *sequence: str) -> None:
        for text in sequence:
            if not self.accept(text):
                raise self.unexpected(f"'{text}'")

    def match(self, pattern: re.Pattern[str], wanted: str) -> str:
        if not pattern.fullmatch(self.token.text):
            raise self.unexpected(wanted)
        return self.accept(self.token.text)

    def name(self) -> str:
        text = self.token.text
        if text in C_KEYWORDS:
            raise Unsupported(self.token.place, f"'{text}' is a keyword of C, and cannot be a name")
        if text in ONLY_CXX_KEYWORDS:
            renamed = f"{text}_"
            while any(each.text == renamed for each in self.tokens):
                renamed += "_"
            self.specification.renamed[text] = renamed
        return self.match(NAME, "a name")

    def macro_name(self) -> str:
        name = self.name()
        self.specification.macros.add(name)
        return name

    def value(self) -> str:
        return self.match(VALUE, "a number or a constant")

    def assigned_value(self) -> str:
        self.expect("=")
        value = self.value()
        self.expect(";")
        return value

    def parse(self) -> Specification:
        while self.token.text != END:
            if self.accept("const"):
                self.macro_name()
                self.assigned_value()
            elif self.accept("program"):
                self.program()
            else:
                self.define(self.definition())
                self.expect(";")
        return self.specification

    def define(self, definition: Definition) -> None:
        if isinstance(definition, Typedef) and definition.declaration.type == definition.name:
            return  # "typedef struct x x;", for C's sake.
        if self.specification.definitions.setdefault(definition.name, definition) is not definition:
            raise Unsupported(definition.place, f"'{definition.name}' is defined twice")

    def definition(self) -> Definition:
        place = self.token.place
        if self.accept("typedef"):
            declaration = self.declaration()
            return Typedef(place, declaration.name, declaration)
        if self.accept("enum"):
            return Enumeration(place, self.name(), self.enumerators())
        if self.accept("struct"):
            return Struct(place, self.name(), self.fields())
        if self.accept("union"):
            name = self.name()
            self.expect("switch", "(")
            discriminant = self.declaration()
            self.expect(")", "{")
            return Union(place, name, discriminant, self.arms())
        raise self.unexpected("const, typedef, enum, struct, union or program")

    def enumerators(self) -> list[str]:
        self.expect("{")
        members: list[str] = []
        while not members or self.accept(","):
            members.append(self.name())
            if self.accept("="):
                self.value()
        self.expect("}")
        return members

    def fields(self) -> list[Declaration]:
        self.expect("{")
        fields: list[Declaration] = []
        while not fields or not self.accept("}"):
            fields.append(self.declaration())
            self.expect(";")
        return fields

    def arms(self) -> list[Arm]:
        arms: list[Arm] = []
        while not arms or not self.accept("}"):
            cases = []
            while self.accept("case"):
                cases.append(self.value())
                self.expect(":")
            if not cases:
                self.expect("default", ":")
            arms.append(Arm(cases, self.declaration()))
            self.expect(";")
        return arms

    def type(self) -> str:
        if self.accept("unsigned"):
            base = self.accept("char", "short", "long", "hyper")
            self.accept("int")
            return "u_quad_t" if base == "hyper" else f"u_{base or 'int'}"
        if base := self.accept("short", "long", "hyper"):
            self.accept("int")
            return "quad_t" if base == "hyper" else base
        if self.accept("struct", "enum", "union") and self.token.text in ("{", "switch"):
            raise Unsupported(self.token.place, "a nested type needs a definition of its own")
        return self.match(NAME, "a type")

    def declaration(self) -> Declaration:
        declaration = Declaration(self.token.place, self.type())
        if declaration.type == "void":
            return declaration
        if self.accept("*"):
            declaration.shape = Shape.OPTIONAL
        declaration.name = self.name()
        if declaration.shape is Shape.OPTIONAL:
            return declaration
        if self.accept("["):
            declaration.shape, declaration.bound = Shape.FIXED, self.value()
            self.expect("]")
        elif self.accept("<"):
            declaration.shape, declaration.bound = Shape.VARIABLE, self.variable_bound()
        return declaration

    def variable_bound(self) -> str:
        bound = "" if self.token.text == ">" else self.value()
        self.expect(">")
        return bound

    def program(self) -> None:
        program = self.macro_name()
        self.expect("{")
        while not self.accept("}"):
            self.expect("version")
            name = self.macro_name()
            self.expect("{")
            procedures = []
            while not self.accept("}"):
                procedures.append(self.procedure())
            version = Version(program, name, self.assigned_value(), procedures)
            self.specification.versions.append(version)
            for procedure in procedures:
                self.gather_arguments(procedure, version)
        self.assigned_value()

    def gather_arguments(self, procedure: Procedure, version: Version) -> None:
        if len(procedure.arguments) > 1:
            name = f"{procedure.name.lower()}_{version.number}_argument"
            self.define(Struct(procedure.place, name, procedure.arguments))
            procedure.argument = Declaration(procedure.place, name)

    def parameter(self) -> Declaration:
        declaration = Declaration(self.token.place, self.type())
        if declaration.type == "string":
            declaration.shape = Shape.VARIABLE
        return declaration

    def argument(self, number: int) -> Declaration:
        argument = self.parameter()
        if self.accept("*"):
            argument.shape = Shape.OPTIONAL
        is_named = NAME.fullmatch(self.token.text)
        argument.name = self.name() if is_named else f"arg{number}"
        if argument.type == "string" and self.accept("<"):
            argument.bound = self.variable_bound()
        return argument

    def procedure(self) -> Procedure:
        result = self.parameter()
        place, name = self.token.place, self.macro_name()
        self.expect("(")
        arguments = [] if self.token.text == ")" else [self.argument(1)]
        while self.accept(","):
            arguments.append(self.argument(len(arguments) + 1))
        self.expect(")")
        if len(arguments) > 1 and any(each.type == "void" for each in arguments):
            raise Unsupported(place, f"{name} has void beside other arguments")
        # rpcgen ignores the name, the bound and the "*" of an only argument.
        only = Declaration(place, "void")
        if len(arguments) == 1:
            kind = arguments[0].type
            shape = Shape.VARIABLE if kind == "string" else Shape.ONE
            only = Declaration(arguments[0].place, kind, shape=shape)
            arguments = [] if only.type == "void" else [only]
        return Procedure(place, name, self.assigned_value(), arguments, only, result)
