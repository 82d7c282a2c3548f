# A custom tool takes plain text in place of JSON. Text that misses the grammar never reaches the handler.
type: custom
name: calculator
description: Work out an arithmetic expression, such as (19.99 + 5) * 3 or 2^10 / 7, to 50 digits.
format:
  type: grammar
  syntax: lark
  definition: |
    start: sum
    sum: product (("+" | "-") product)*
    product: factor (("*" | "/") factor)*
    factor: "-" factor | atom ("^" factor)?
    atom: NUMBER | "(" sum ")"
    NUMBER: /(0|[1-9][0-9]*)(\.[0-9]+)?/
    %ignore " "
handler:
  python: |
    import ast
    import operator
    from decimal import Context, Decimal, localcontext

    OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
                 ast.Div: operator.truediv, ast.Pow: operator.pow}

    def run(input):
        source = input.replace("^", "**")

        def value(node):
            if isinstance(node, ast.BinOp):
                return OPERATORS[type(node.op)](value(node.left), value(node.right))
            if isinstance(node, ast.UnaryOp):
                return -value(node.operand)
            return Decimal(ast.get_source_segment(source, node))

        with localcontext(Context(prec=50)):
            try:
                result = value(ast.parse(source, mode="eval").body).normalize()
            except ArithmeticError as error:  # decimal's own message is a list of classes
                raise ValueError(f"this has no value: {type(error).__name__}") from None
        return format(result, "f" if abs(result.adjusted()) < 50 else "e")
  read_only: true
tests:
  - args: {input: (0.1 + 0.2) * 2^3}
    expect: {equals: "2.4"}
  - args: {input: 100 / 0.1}
    expect: {equals: "1000"}
  - args: {input: 1 / 0}
    expect: {error: DivisionByZero}
