import unicodedata

from koordweb.kube.text import visible


def test_controls_are_spelled_out_and_prose_is_kept():
    assert visible("a\x1b[2J\r\u202eb\x9b") == r"a\x1b[2J\r\u202eb\x9b"
    assert visible("节点\u3000שלום\n\tb") == "节点\u3000שלום\n\tb"


def test_no_control_or_direction_override_survives():
    explicit = {"LRE", "RLE", "PDF", "LRO", "RLO", "LRI", "RLI", "FSI", "PDI"}
    left = visible("".join(map(chr, range(0xFFFF))))

    assert {c for c in left if unicodedata.category(c) == "Cc" or unicodedata.bidirectional(c) in explicit} == {
        "\n",
        "\t",
    }
