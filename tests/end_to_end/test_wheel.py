import re
import subprocess
import sys
import zipfile

import requests

from tests.support.console import serving
from tests.support.programs import ROOT

_RUN_FROM_WHEEL = """
import sys, koordweb.cli.main
if __name__ == "__main__":
    assert koordweb.__file__.startswith(sys.path[0]), koordweb.__file__
    sys.exit(koordweb.cli.main.main())
"""


def test_a_wheel_serves_the_demo_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    installed = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    (installed / "run.py").write_text(_RUN_FROM_WHEEL)

    with (
        serving(tmp_path, "--demo", command=(sys.executable, installed / "run.py")) as console,
        requests.Session() as http,
    ):
        console.wait_until_ready("demo")
        overview = http.get(console.run("login-link"), timeout=30).text
        assets = set(re.findall(r'"(/static/[^"]+)"', overview + http.get(f"{console.url}/admin/", timeout=30).text))

        assert "What is free" in overview
        assert "/static/koordweb/console.css" in assets
        assert {http.get(console.url + asset, timeout=30).status_code for asset in assets} == {200}
