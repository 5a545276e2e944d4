"""A command shows no character that a terminal would obey or hide, and the shell still reads what was meant."""

import json
import subprocess

import pytest

from koordweb.kube import kubectl

ODD = ["\x1b[2Jx", "a\u202eb\u2066", "\x9b1m\x7f", "a\r\nb\tc", "-%s \\n 'é' \"$(id)\" `id` !!\x1b7", "\U000e0041"]


def read_by(shell, command):
    script = "kubectl() { printf '%s\\0' \"$@\"; }; " + command
    return subprocess.run([shell, "-c", script], capture_output=True, check=True).stdout.decode().split("\0")[:-1]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_control_characters_are_spelled_out_and_mean_the_same(shell):
    command = kubectl.command(*ODD)

    assert command.isprintable()
    assert read_by(shell, command) == ODD
    assert read_by(shell, kubectl.command("ends\n\n")) == ["ends\n\n"]


def test_a_patch_spells_them_out_as_json():
    command = kubectl.patch("Node", "", "a", ODD)

    assert command.isprintable()
    assert "printf" not in command
    assert json.loads(read_by("sh", command)[-1].removeprefix("--patch=")) == ODD
