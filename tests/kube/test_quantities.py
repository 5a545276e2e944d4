from datetime import timedelta

import pytest

from koordweb.kube import cpulist
from koordweb.kube.quantity import amounts, canonical, exact, nanos
from koordweb.kube.reservations import parse_duration
from koordweb.kube.units import humanize


@pytest.mark.parametrize(
    ("resource", "written", "amount"),
    [
        ("cpu", "0.5", 500),
        ("cpu", "1500u", 2),
        ("cpu", 2, 2000),
        ("memory", "1073741824000m", 1024**3),
        ("memory", "1.5Gi", 3 * 2**29),
        ("memory", "50k", 50_000),
        ("memory", "12e6", 12_000_000),
        ("memory", "100m", 1),
    ],
)
def test_a_quantity_rounds_up_to_what_the_scheduler_counts(resource, written, amount):
    assert amounts(exact({resource: written})) == {resource: amount}


@pytest.mark.parametrize("written", ["", "1C", "1 Gi", "1gi", "NaN", "1_0", "٣"])
def test_other_text_is_no_quantity(written):
    with pytest.raises(ValueError, match="not a quantity"):
        nanos(written)


@pytest.mark.parametrize(
    ("resource", "amount", "for_kubernetes", "for_people"),
    [
        ("cpu", 7100, "7100m", "7.1 cores"),
        ("cpu", 1000, "1", "1 core"),
        ("memory", 3 * 2**29, "1536Mi", "1.5 GiB"),
        ("memory", 0, "0", "0 B"),
        ("kubernetes.io/batch-cpu", 4000, "4k", "4 cores"),
    ],
)
def test_amounts_are_printed(resource, amount, for_kubernetes, for_people):
    assert (canonical(resource, amount), humanize(resource, amount)) == (for_kubernetes, for_people)


@pytest.mark.parametrize(
    ("written", "rendered"),
    [("", ""), ("8,0-2,1", "0-2,8"), ("007,+1", "1,7"), ("3-1", ""), ("5000", "5000"), ("4,5", "4-5")],
)
def test_cpu_lists_are_read_leniently_and_written_canonically(written, rendered):
    assert cpulist.render(cpulist.parse(written)) == rendered


@pytest.mark.parametrize("written", ["0-4097", "0, 1", "0,", "-1", "1-", "1-2-3", "0x1", "1_0", "0-7:2", "2147483648"])
def test_one_bad_item_rejects_a_cpu_list(written):
    with pytest.raises(ValueError, match=r"neither|above"):
        cpulist.parse(written)


def test_durations_follow_go():
    assert parse_duration("1h30m") == timedelta(minutes=90)
    assert parse_duration("0") == timedelta(0)
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration("1d")
