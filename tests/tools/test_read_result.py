import random

from toolrun.tools.read_result import excerpt


def test_a_search_for_mere_words_finds_what_any_other_does():
    chance, found = random.Random(0), 0
    for _ in range(300):
        parts = chance.choices(["x" * 997, "line\n", "\n", "é", "nee", "dle"], [3, 9, 2, 1, 2, 2], k=60)
        data = "".join(parts).encode()
        cuts = sorted(chance.sample(range(len(data)), 4))
        chunks = [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]

        quick, slow = (excerpt(chunks, {"pattern": each}, 30_000) for each in ("ne.dle", "(?:ne.dle)"))

        assert quick == slow
        found += "needle" in quick
    assert 50 < found < 250
