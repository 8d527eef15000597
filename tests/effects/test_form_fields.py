import pytest

from switchyard.effects.http.form_fields import flatten_fields


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"metadata": {"order": 7, "note": None}}, "metadata[order]=7"),
        ({"lines": [{"sku": "pen"}, {"sku": "ink"}]}, "lines[0][sku]=pen lines[1][sku]=ink"),
        ({"tag": ["a", None, True]}, "tag=a tag=true"),
        ({"filter": {"tag": ["a", "b"]}}, "filter[tag]=a filter[tag]=b"),
        ({"rows": [1, [2, 3]]}, "rows[0]=1 rows[1]=2 rows[1]=3"),
        ({"list": [], "object": {}, "text": ""}, "text="),
    ],
)
def test_nested_values_use_bracket_notation(fields, expected):
    assert " ".join(f"{name}={value}" for name, value in flatten_fields(fields)) == expected
