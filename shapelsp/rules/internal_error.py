from shapelsp.rules.base import Rule

RULE = Rule(
    "internal-error",
    """\
shapelsp itself failed on a function or a file.

This is a bug in shapelsp, not in your code: please report it with the message and the function. That function was not
checked, so the run does not pass as clean, but everything else is still checked. Until it is mended, put
`# shapelsp: ignore[internal-error]` on the reported line. `--select` leaves this rule on, and it never enters a
baseline.
""",
)
