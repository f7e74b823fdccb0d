"""A Pygments lexer for specs."""

from pygments.lexer import RegexLexer, bygroups, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text

from hierarq.grammar.forms import BUILT_IN
from hierarq.grammar.parser import keywords

DECLARING = ("machine", "task", "option", "def", "enum", "state")


class HierarqLexer(RegexLexer):
    name = "hierarq"
    aliases = ["hierarq", "hq"]  # noqa: RUF012
    filenames = ["*.hq"]  # noqa: RUF012

    tokens = {  # noqa: RUF012
        "root": [
            (r"#.*", Comment.Single),
            (r"^import(?= +[\"'])", Keyword.Namespace),
            (r"\s+", Text.Whitespace),
            (r""""([^"\\\n]|\\.)*"|'([^'\\\n]|\\.)*'""", String),
            (
                rf"({'|'.join(DECLARING)})( +)(\w+)",
                bygroups(Keyword, Text.Whitespace, Name.Function),  # type: ignore[no-untyped-call]
            ),
            (words(("true", "false"), suffix=r"\b"), Keyword.Constant),
            (words(sorted(keywords()), suffix=r"\b"), Keyword),
            (words(BUILT_IN, suffix=r"\b"), Name.Builtin),
            (r"[^\W\d]\w*", Name),
            (r"0[xXbBoO]\w+|(\d[\d_]*(\.\d[\d_]*)?|\.\d[\d_]*)([eE][-+]?\d+)?", Number),
            (r"\.\.|[-+*/%<>=!&|^~?]+", Operator),
            (r"[][(){},:.]", Punctuation),
        ]
    }
