"""The domains that variables and parameters declare, and how values are held to them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isfinite

from hierarq.compiler import operators, terms
from hierarq.compiler.expressions import Scope
from hierarq.compiler.terms import VALUE, Term, constant
from hierarq.compiler.types import BOOL, INTEGER, REAL, Sort, Type
from hierarq.compiler.unknowns import unknown
from hierarq.grammar import syntax
from hierarq.grammar.diagnostics import Diagnostic, SpecError
from hierarq.grammar.scopes import Role
from hierarq.grammar.sources import Span

NAMED = {"bool": BOOL, "int": INTEGER, "real": REAL, "float": REAL}


@dataclass(frozen=True)
class Domain:
    type: Type
    text: str

    def convert(self, span: Span, value: Term) -> Term:
        """`value` as an integer or a real, whichever the domain holds."""
        operators.same_enum(span, self.type, value.type)
        return terms.real(value) if self.type.is_real else operators.integer(span, value)

    def contains(self, span: Span, value: Term) -> Term:
        if not self.type.is_finite:
            return terms.TRUE
        above = operators.binary(span, "<=", constant(int(self.type.low)), value)
        return terms.both(above, operators.binary(span, "<=", value, constant(int(self.type.high))))

    def enforce(self, span: Span, value: Term, subject: str, remedy: str) -> Term:
        """`value`, with a fault if it lies outside."""
        value = self.convert(span, value)
        if not self.type.is_finite:
            return terms.retyped(value, self.type)
        message = f"{subject} is {VALUE}, outside its domain `{self.text}`"
        value = terms.checked(value, self.type, Diagnostic(span, message, remedy))
        terms.reject_certain_faults([value])
        return value


def resolve(domain: syntax.Name | syntax.Range, scope: Scope, enums: Mapping[str, Type]) -> Domain:
    span = domain.span
    if isinstance(domain, syntax.Name):
        named = NAMED | dict(enums)
        if domain.id not in named:
            raise unknown(Role.DOMAIN, domain, named)
        return Domain(named[domain.id], span.text)
    low, high = scope.scalar(domain.low), scope.scalar(domain.high)
    if not all(end.is_constant and isfinite(end.value) for end in (low, high)):
        remedy = "write numbers, or for no bounds, `int` or `real`"
        raise SpecError(span, "the ends of a domain must be finite constants", remedy)
    operators.same_enum(span, low.type, high.type)
    is_real = low.type.is_real or high.type.is_real
    if low.value > high.value or (is_real and low.value == high.value):
        raise SpecError(span, "this domain is empty", "write its lower end first")
    if is_real:
        return Domain(Type(Sort.REAL, scale=(low.value, high.value)), span.text)
    like = low.type if low.type.enum else INTEGER
    return Domain(replace(like, low=low.value, high=high.value), span.text)
