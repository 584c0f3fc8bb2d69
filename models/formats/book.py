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
        n_layers=sizes.count("n_layers"),
        n_heads=sizes.count("n_heads"),
        n_kv_heads=sizes.count("n_heads"),
        d_model=width,
        d_head=head_width,
        d_value=head_width,
        d_mlp=4 * width,
        vocab_size=sizes.count("vocab_size"),
        n_ctx=sizes.count("context_length"),
        start_id=None,
        tied=sizes.flag("tie_weights", False),
    )
    return config, namings.layout(namings.BOOK, config)
