"""Giles Thomas's hub models, which are those of Raschka's book with a config.json."""

from headscope.models.core.config import Config
from headscope.models.formats import namings
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout


def read(settings: Settings) -> tuple[Config, Layout]:
    sizes = settings.section("cfg")
    width = sizes.count("emb_dim")
    head_width = sizes.divide("emb_dim", "n_heads")
    config = Config(
        layers=sizes.count("n_layers"),
        heads=sizes.count("n_heads"),
        kv_heads=sizes.count("n_heads"),
        width=width,
        key_width=head_width,
        value_width=head_width,
        mlp_width=4 * width,
        vocabulary=sizes.count("vocab_size"),
        context=sizes.count("context_length"),
        start_id=None,
        tied=sizes.flag("tie_weights", False),
    )
    return config, namings.layout(namings.BOOK, config)
