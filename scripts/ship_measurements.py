"""Remakes the measurements that come with headscope, for the models in its menu.

    .venv/bin/python scripts/ship_measurements.py

It takes about ten minutes on two cores. Run it after a change to the forward pass, the reference
text or a method of measuring: tests/models/test_shipped.py fails when it is due.
"""

import gzip
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from headscope.models import head_evidence, load
from headscope.models.loading.catalog import CATALOG
from headscope.models.rules.cache import OURS, SHIPPED
from headscope.models.work import finish


def main() -> None:
    shutil.rmtree(SHIPPED, ignore_errors=True)  # or the old ones would be read, and not measured
    SHIPPED.mkdir()
    with TemporaryDirectory() as folder:
        os.environ["HEADSCOPE_CACHE"] = folder
        for name in CATALOG:
            print(name, flush=True)
            model = load(name)
            for measurement in (model.means, model.traits, model.rules, model.rule_order):
                finish(measurement.work())
            head_evidence(model, (0, 0))
        for path in Path(folder).glob(OURS):
            (SHIPPED / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    print(f"{sum(path.stat().st_size for path in SHIPPED.iterdir()) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
