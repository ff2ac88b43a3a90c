"""Each libcst operator's token and `ast` class."""

import ast

import libcst as cst

BINARY: dict[type[cst.CSTNode], tuple[str, type[ast.operator]]] = {
    cst.Add: ("+", ast.Add),
    cst.Subtract: ("-", ast.Sub),
    cst.Multiply: ("*", ast.Mult),
    cst.MatrixMultiply: ("@", ast.MatMult),
    cst.Divide: ("/", ast.Div),
    cst.FloorDivide: ("//", ast.FloorDiv),
    cst.Modulo: ("%", ast.Mod),
    cst.Power: ("**", ast.Pow),
    cst.LeftShift: ("<<", ast.LShift),
    cst.RightShift: (">>", ast.RShift),
    cst.BitOr: ("|", ast.BitOr),
    cst.BitAnd: ("&", ast.BitAnd),
    cst.BitXor: ("^", ast.BitXor),
}
AUGMENTED: dict[type[cst.CSTNode], tuple[str, type[ast.operator]]] = {
    getattr(cst, f"{kind.__name__}Assign"): (f"{token}=", operator) for kind, (token, operator) in BINARY.items()
}
UNARY: dict[type[cst.CSTNode], tuple[str, type[ast.unaryop]]] = {
    cst.Plus: ("+", ast.UAdd),
    cst.Minus: ("-", ast.USub),
    cst.BitInvert: ("~", ast.Invert),
    cst.Not: ("not", ast.Not),
}
BOOLEAN: dict[type[cst.CSTNode], tuple[str, type[ast.boolop]]] = {cst.And: ("and", ast.And), cst.Or: ("or", ast.Or)}
COMPARISON: dict[type[cst.CSTNode], tuple[str, type[ast.cmpop]]] = {
    cst.Equal: ("==", ast.Eq),
    cst.NotEqual: ("!=", ast.NotEq),
    cst.LessThan: ("<", ast.Lt),
    cst.LessThanEqual: ("<=", ast.LtE),
    cst.GreaterThan: (">", ast.Gt),
    cst.GreaterThanEqual: (">=", ast.GtE),
    cst.Is: ("is", ast.Is),
    cst.IsNot: ("is not", ast.IsNot),
    cst.In: ("in", ast.In),
    cst.NotIn: ("not in", ast.NotIn),
}
