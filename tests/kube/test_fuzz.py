"""The parsers on made-up text: each agrees with a plain model, or refuses with its own error."""

import contextlib
import json
from decimal import ROUND_UP, Context, Decimal

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from koordweb.kube import annotations, cpulist, gojson, keys, quantity
from koordweb.kube.selector_text import parse_selector

SCALES = {
    "": 1,
    "n": Decimal("1e-9"),
    "m": Decimal("1e-3"),
    "k": 1000,
    "E": 10**18,
    "Ki": 2**10,
    "Ei": 2**60,
    "e-2": Decimal("0.01"),
}
SHAPES = [
    shape for shape in vars(annotations).values() if isinstance(shape, type) and issubclass(shape, msgspec.Struct)
]
FIELDS = sorted({name for shape in SHAPES for name in shape.__struct_encode_fields__} | {"cpu", "RESOURCES"})
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["1", "0-3", "1e99", "\ud800", ""])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(FIELDS), inner), max_leaves=8
)


@given(
    st.from_regex(r"[+-]?([0-9]{1,20}(\.[0-9]{0,12})?|\.[0-9]{1,12})", fullmatch=True), st.sampled_from(list(SCALES))
)
def test_a_quantity_is_exact(number, suffix):
    wide = Context(prec=100, rounding=ROUND_UP)

    assert quantity.nanos(number + suffix) == wide.to_integral(wide.multiply(Decimal(number), SCALES[suffix] * 10**9))


@given(st.text("0123456789+-.eEmKi _\n٣", max_size=8) | st.floats() | st.integers())
@example(1e-134)
def test_whatever_decodes_as_a_quantity_can_be_counted(written):
    with contextlib.suppress(msgspec.ValidationError):
        amount = quantity.nanos(msgspec.convert(written, quantity.Quantity))
        assert quantity.nanos(quantity.canonical("cpu", quantity.round_up("cpu", amount))) - amount in range(
            -(10**6), 10**6
        )


@given(st.lists(st.tuples(st.integers(0, 40), st.none() | st.integers(0, 40))))
def test_a_cpu_list_is_the_union_of_its_items(items):
    cpus = cpulist.parse(",".join(str(start) if end is None else f"{start}-{end}" for start, end in items))

    assert cpus == {cpu for start, end in items for cpu in range(start, (start if end is None else end) + 1)}
    assert cpulist.parse(cpulist.render(cpus)) == cpus


@settings(max_examples=40)
@given(st.dictionaries(st.sampled_from(FIELDS), VALUES))
def test_an_annotation_decodes_to_something_storable_or_is_malformed(value):
    text = json.dumps(value)

    for shape in SHAPES:
        with contextlib.suppress(gojson.Malformed):
            found = gojson.decode(text, shape)
            assert msgspec.json.decode(msgspec.json.encode(found), type=shape) == found
    assert isinstance(annotations.node_reservation({keys.NODE_RESERVATION: text}).amount(), dict)


def test_texts_that_invite_quadratic_work_are_answered():
    assert len(cpulist.parse("0-4096," * 100_000 + "7")) == 4097
    for text in ("a," * 50_000, "a=" + " " * 500_000 + "("):
        with pytest.raises(ValueError, match="is not a selector"):
            parse_selector(text)
