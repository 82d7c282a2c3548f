import runpy
from pathlib import Path

import pytest

from toolrun.core.tool import Namespace, Tool
from toolrun.tools.search import SearchIndex

TOOLS = [
    Tool("sendInvoice", description="Bill a customer."),
    Tool("t1", description="查询指定城市的天气预报"),
    Tool("t2", description="预订两个城市之间的机票"),
    Tool("t3", description="Calcula la cotización de un crédito."),
    Tool("t4", parameters={"properties": {"unit": {"enum": ["celsius"]}, "broken": True}}),
    Tool("crm.find", namespace=Namespace("crm", "Sales leads.")),
    Tool("finder", description="Find anything in the crm: find, find, find."),
]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("sending invoices", "sendInvoice"),
        ("明天北京天气怎么样", "t1"),
        ("我想订机票", "t2"),
        ("COTIZACION", "t3"),
        ("celsius", "t4"),
        ("a sales lead", "crm.find"),
        ("crm__find", "crm.find"),
    ],
)
def test_the_best_match_comes_first(query, name):
    assert SearchIndex(TOOLS).search(query)[0].name == name


def test_nothing_unrelated_is_offered():
    assert SearchIndex(TOOLS).search("the zebra") == SearchIndex(TOOLS).search("") == []
    assert SearchIndex([]).search("invoice") == []


def test_real_queries_find_their_tool_among_the_first_five(corpus):
    quality = runpy.run_path(Path(__file__).parents[2] / "benchmarks/search_quality.py")
    tools, _, held_out = quality["load"](corpus)

    assert quality["hit_rate"](SearchIndex(tools), held_out) >= 0.88
