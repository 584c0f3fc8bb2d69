"""Remakes the measurements that come with headscope, for the models in its menu.

    .venv/bin/python scripts/ship_measurements.py

It takes about an hour on two cores. Run it after a change to the forward pass, the reference
text or a method of measuring: tests/models/test_shipped.py fails when it is due. The passages are
sampled, so read them before you commit, and add what is ugly to unfit_words.txt.
"""

import gzip
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from headscope.models import head_evidence, load
from headscope.models.analysis.one_head.vocabulary import vocabulary_of
from headscope.models.analysis.passages.candidates import Effort, find_candidates
from headscope.models.analysis.passages.where_it_matters import all_passages
from headscope.models.loading.catalog import CATALOG
from headscope.models.rules.cache import OURS, SHIPPED
from headscope.models.work import finish

EFFORT = Effort(n_batches=24, n_for=14, n_against=4)
FIRST_MODEL_EFFORT = Effort(n_batches=80, n_for=120, n_against=24)  # the one that the app opens on
INTERMEDIATE = ("-candidates-", "-head-passages-")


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
            finish(vocabulary_of(model))
            effort = FIRST_MODEL_EFFORT if name == "gpt2" else EFFORT
            finish(all_passages(model, finish(find_candidates(model, None, effort))))
        for path in Path(folder).glob(OURS):
            if not any(part in path.name for part in INTERMEDIATE):
                packed = gzip.compress(path.read_bytes(), mtime=0)
                (SHIPPED / f"{path.name}.gz").write_bytes(packed)
    print(f"{sum(path.stat().st_size for path in SHIPPED.iterdir()) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
