"""Seeded damage to programs. What comes out parses, and is mostly nonsense."""

import ast
import copy
import re


def _listed(text):
    return [item.strip() for item in re.split("[;\n]", text.strip())]


ODD_VALUES = _listed("""
    0 ; 1 ; -1 ; 2 ; -2 ; 3 ; -5 ; 10**9 ; 10**30 ; -10**30 ; 0.0 ; -0.5 ; 1e999 ; float("nan") ; 1j ; True ; False
    None ; ... ; "" ; "a b -> b a" ; "same" ; "é" ; b"x" ; () ; [] ; {} ; (0,) ; (-1, -1) ; (0, 0) ; (1, 2, 3)
    (None, 1) ; [[]] ; [[1], 2] ; ((1, 2), (3,)) ; {"a": 1} ; {1, 2} ; {0: None} ; range(0) ; range(10**30)
    slice(None, None, 0) ; slice(3, 1, -1) ; lambda: 0 ; lambda *a, **k: a ; lambda a, b: (b, a) ; missing ; int
    object ; object() ; print ; super() ; type
""")
_NUMBERS = ODD_VALUES[:9]
# In these forms X and Y stand for expressions, and S for a statement.
EXPRESSION_FORMS = _listed("""
    [X] ; (X, Y) ; [*X, *Y] ; {"a": X, **Y} ; {X: Y} ; X if Y else None ; X if missing else Y ; X and Y ; X or Y
    not X ; -X ; ~X ; X[Y] ; X[Y:] ; X[::Y] ; X[..., None] ; X[0] ; X[Y, ..., Y] ; X.shape ; X.shape[0] ; X.shape[1:]
    X.ndim ; X.T ; X.dtype ; X() ; X(Y) ; X(*Y) ; X(**Y) ; X(X) ; X + Y ; X - Y ; X * Y ; X @ Y ; X // Y ; X % Y
    X ** Y ; X << Y ; X | Y ; X < Y ; X == Y ; X in Y ; X is Y ; (z := X) ; lambda: X ; lambda z=Y: X ; [X for z in Y]
    (z for z in X if Y) ; {z: X for z in Y} ; f"{X}{Y!r}" ; len(X) ; list(X) ; tuple(X) ; dict(X) ; sum(X) ; max(X, Y)
    min(X) ; zip(X, Y) ; enumerate(X, Y) ; range(X, Y) ; int(X) ; sorted(X) ; reversed(X) ; map(X, Y)
    isinstance(X, Y) ; getattr(X, Y) ; type(X) ; round(X, Y) ; divmod(X, Y) ; next(iter(X)) ; (yield X) ; (await X)
    __import__("functools").partial(X, Y)
""")
STATEMENT_FORMS = [
    "if X:\n S",
    "if X:\n S\nelse:\n return Y",
    "if X:\n raise Y\nS",
    "for z in X:\n S",
    "for z, *rest in X:\n S\n if Y: continue\n break\nelse:\n S",
    "for z in range(3):\n S",
    "while X:\n S",
    "while True:\n S\n if X: break",
    "try:\n S\nexcept X as z:\n S\nfinally:\n Y",
    "try:\n S\nfinally:\n return X",
    "try:\n S\nexcept* X:\n pass",
    "with X as z, Y:\n S",
    "match X:\n case [a, *b]: S\n case {'a': a, **b}: S\n case int(a) | str(a) if Y: S\n case None: S",
    "def inner(z=X, *a, **k):\n S\n return inner\ninner(Y)",
    "@X\ndef inner():\n S",
    "async def inner():\n async for z in X:\n  S",
    "class Inner(X):\n S\nInner(Y)",
    "global x\nS",
    "nonlocal x\nS",
    "S\ndel x",
    "assert X, Y\nS",
    "x: X = Y\nS",
    "x += X\nS",
    "x[X] = Y\nS",
    "a, *x, b = X\nS",
    "S\nbreak",
    "S\ncontinue",
    "return X",
]
DIM_PIECES = """
    a b n batch * # _ ? ... *a #a *#a _a a=b = + - // / % ** ( ) , . { } {self.n} {n} {0} {x.shape[0]} {{ min( max( 0 1
    2 -1 1.5 007 1e9 9**9**9 10**30 a+1 a-b 2*a a//0 a%0 (a+b)**40 a<<99999 é ² ٣ \\ ' " \0 \ud800 None lambda if [ ] :
    ! ~
""".split()
# Their lists come in pairs of one length, or hold only their own kinds of node.
_RIGID = (ast.Dict, ast.Compare, ast.arguments, ast.JoinedStr, ast.FormattedValue, ast.pattern)
_TOKEN = re.compile(r"\w+|\*\*|//|->|[-+*/%@<>=!]=?|\S")


def dim_string(chance):
    count = chance.randrange(7)
    return "".join(chance.choice(DIM_PIECES) + chance.choice(["", " ", " ", " ", "\t"]) for _ in range(count))


def mutate_tokens(chance, text, count):
    """Replaces, drops or doubles tokens, also those inside dim strings and einops patterns."""
    while count:
        tokens = list(_TOKEN.finditer(text))
        target = chance.choice(tokens)
        alike = [token[0] for token in tokens if token[0].isidentifier() == target[0].isidentifier()]
        new = chance.choice([chance.choice(alike)] * 4 + ["", f"{target[0]} {target[0]}", chance.choice(ODD_VALUES)])
        if _parses(changed := text[: target.start()] + new + text[target.end() :]):
            text, count = changed, count - 1
    return text


def mutate_tree(chance, text, count, donor=""):
    """Replaces, wraps, drops and reorders nodes. New parts come from the program, the donor and the lists above."""
    spare = list(ast.walk(ast.parse(donor)))
    while count:
        tree = ast.parse(text)
        _Mutation(chance, tree, spare).apply()
        if _parses(changed := ast.unparse(ast.fix_missing_locations(tree))):
            text, count = changed, count - 1
    return text + "\n"


def mutate_arguments(chance, text, count, parameters_of):
    """Changes, adds and drops arguments. `parameters_of` gives the keywords that a function of some name may take."""
    tree = ast.parse(text)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    calls = [(function, node) for function in functions for node in ast.walk(function) if isinstance(node, ast.Call)]
    for function, call in chance.choices(calls, k=count) if calls else ():
        name = chance.choice([parameter.arg for parameter in function.args.args] or ["missing"])
        near = [name, f"{name}[0]", f"{name}[None]", f"{name}.shape", f"{name}.shape[0]", f"[{name}]", f"{name}.sum()"]
        value = ast.parse(chance.choice(chance.choice([ODD_VALUES, _NUMBERS, near])), mode="eval").body
        roll, at = chance.random(), chance.randint(0, len(call.args))
        if roll < 0.5:
            call.args[at : at + 1] = [value] if roll < 0.45 else []
        elif roll < 0.7 and call.keywords:
            chance.choice(call.keywords).value = value
        else:
            keywords = parameters_of(getattr(call.func, "attr", "")) or ["axis"]
            call.keywords.append(ast.keyword(chance.choice(keywords), value))
    return ast.unparse(tree) + "\n"


def _parses(text):
    try:
        ast.parse(text)
    except (SyntaxError, ValueError):
        return False
    return True


class _Mutation:
    def __init__(self, chance, tree, spare):
        self.chance = chance
        self.own = list(ast.walk(tree))
        self.spare = spare

    def apply(self):
        parent, field, index, node = self.chance.choice(list(self.slots()))
        new = self.statements(node) if isinstance(node, ast.stmt) else [self.expression(node)]
        if index is None:
            setattr(parent, field, new[0])
        else:
            getattr(parent, field)[index : index + 1] = self.chance.choice([new] * 6 + [[], [node, *new]])

    def slots(self):
        for parent in self.own:
            for field, value in () if isinstance(parent, _RIGID) else ast.iter_fields(parent):
                for index, node in enumerate(value) if isinstance(value, list) else [(None, value)]:
                    if isinstance(node, ast.expr | ast.stmt):
                        yield parent, field, index, node

    def pick(self, kind, default):
        nodes = self.chance.choice([self.own, self.own, self.spare])
        return copy.deepcopy(self.chance.choice([node for node in nodes if isinstance(node, kind)] or [default]))

    def operand(self):
        odd = ast.parse(self.chance.choice(ODD_VALUES), mode="eval").body
        return self.chance.choice([odd, self.pick(ast.Name, odd), self.pick(ast.expr, odd)])

    def expression(self, node):
        roll = self.chance.random()
        if roll < 0.5 and isinstance(node, ast.Attribute):
            return ast.Attribute(node.value, self.pick(ast.Attribute, node).attr, node.ctx)
        if roll < 0.5 and isinstance(node, ast.Call):
            keyword = self.pick(ast.keyword, ast.keyword("axis", node))
            if self.chance.random() < 0.5:
                return ast.Call(node.func, self.chance.sample(node.args, len(node.args)), node.keywords[1:])
            return ast.Call(node.func, node.args, [*node.keywords, ast.keyword(keyword.arg, self.operand())])
        if roll < 0.7:
            return self.operand()
        return self.fill(self.chance.choice(EXPRESSION_FORMS), X=node, Y=self.operand())[0].value

    def statements(self, node):
        if self.chance.random() < 0.3:
            return [self.pick(ast.stmt, node)]
        return self.fill(self.chance.choice(STATEMENT_FORMS), S=node, X=self.operand(), Y=self.operand())

    @staticmethod
    def fill(form, **parts):
        class Filler(ast.NodeTransformer):
            def visit_Expr(self, node):
                return parts["S"] if getattr(node.value, "id", None) == "S" else self.generic_visit(node)

            def visit_Name(self, node):
                return parts.get(node.id, node)

        return Filler().visit(ast.parse(form)).body
