"""Puts a parameter's value where a source looks for it, which is not always a macro."""

import re

from workbench.policies import PolicyError
from workbench.subjects.user_kernel.policy import CppName, Parameter, cpp_text

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#(?:\\\n|.)*")
_UNROLL = re.compile(r"(#[ \t]*pragma[ \t]+unroll\b)(.*)")
_BEFORE_A_USE = (
    "return|case|else|do|new|throw|sizeof|const|volatile|static|inline|extern|and|or|not"
)
_LITERALS = r"(?:\d\w*|true\b|false\b|[-+*/<>() \t])+?"  # as in 32, or (1 << 5)


def code_of(text: str) -> str:
    """Without comments and strings."""
    return _NOT_CODE.sub(" ", text)


def with_value(text: str, name: str, value: Parameter) -> str:
    """The value takes the place of the one that the text itself gives the name. No line moves."""
    # Under its macro, Policy::TILE would become Policy::16.
    member = f"{name}|{name.upper()}" if isinstance(value, CppName) else name
    text = re.sub(rf"\b(typename +)?Policy::({member})\b", cpp_text(value), text)
    places = [  # Each has what stays in its first group, and then what goes.
        rf"(?m)^([ \t]*#[ \t]*define[ \t]+{name}[ \t]+)[^\\\n]*?(?=[ \t]*(?:/[/*]|$))",
        rf"\b((?:const|constexpr|enum)\b[\w\s:{{,=]*?\b{name}\s*=\s*){_LITERALS}(?=\s*[;,}}])",
    ]
    if isinstance(value, CppName):
        places += [
            rf"\b(using\s+{name}\s*=\s*)[^;\n]+",
            rf"\b(typedef\s+)[^;\n]+?(?=\s+{name}\s*;)",
        ]
    for place in places:
        text = re.sub(place, rf"\g<1>{cpp_text(value)}", text)
    # nvcc expands no macro there.
    return _UNROLL.sub(
        lambda line: line[1] + re.sub(rf"\b{name}\b", cpp_text(value), line[2]), text
    )


def takes_macro(code: str, name: str, value: Parameter) -> bool:
    """False if a macro would break the code, which has a variable, a type or a template parameter
    of that name: `int block_size` cannot become `int 256`."""
    if re.search(rf"(?m)^[ \t]*#[ \t]*(?:define[ \t]+|(?:el)?if.*\b){name}\b", code):
        return True
    declarations = [
        rf"\b(?!(?:{_BEFORE_A_USE}|__\w+__)\b)[A-Za-z_]\w*\s+{name}\s*[=,;)>[]",
        rf"(?:\.|->|::)\s*{name}\b|\b{name}\s*=(?!=)",
    ]
    if not isinstance(value, CppName):  # A number is never called or indexed.
        declarations.append(rf"\b{name}\s*(?:[(.[]|->)")
    return not re.search("|".join(declarations), _DIRECTIVE.sub("", code))


def require_open(header: str, name: str) -> None:
    """A header's own definition would win over ours, and every row would be the same kernel."""
    is_guarded = re.search(rf"\b(ifn?def|defined)[\s(]+{name}\b", header)
    if not is_guarded and re.search(rf"(?m)^[ \t]*#[ \t]*define[ \t]+{name}\b", header):
        raise PolicyError(f"a header defines {name} itself: put that under #ifndef {name}")
