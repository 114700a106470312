"""A lake that a release wrote opens whole, and takes more rows. The archives never change."""

import shutil
import subprocess
from pathlib import Path

from support.broker import INTEROP
from support.events import assert_exactly_once
from support.readers import Lake


def test_a_lake_of_format_version_1(send, frazil):
    # Events 0 to 39 from a topic with two partitions. Iceberg's paths are absolute, so it must lie where it was made.
    frazil.lake = Path("/tmp/frazil-golden-v1")
    shutil.rmtree(frazil.lake, ignore_errors=True)
    frazil.lake.mkdir()
    try:
        subprocess.run(["tar", "xzf", INTEROP / "golden" / "v1.tar.gz", "-C", frazil.lake], check=True)
        shown = frazil.show()
        assert (shown["rows"], shown["dead_letters"], len(shown["positions"])) == (37, 3, 2)
        assert "3 dead letters" in frazil.call("dlt", "list", frazil.lake).stdout
        send(range(40, 60))
        frazil.sync()
        assert frazil.show()["positions"][:2] == shown["positions"]
        assert_exactly_once(Lake(frazil.lake), range(60))
    finally:
        shutil.rmtree(frazil.lake)
