"""Small pieces of wording that messages share."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float) -> str:
    """`$2.00`, `$0.3125` or `$0.000225`: cents, and then what there is of four places or three digits."""
    first_digit = int(f"{amount:e}".partition("e")[2] or 0)
    whole, _, fraction = f"{amount:,.{max(4, 2 - first_digit)}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"
