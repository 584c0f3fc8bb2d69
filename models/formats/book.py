"""Giles Thomas's hub models, which are those of Raschka's book with a config.json."""

from headscope.models.core.config import Config
from headscope.models.formats import namings
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout


def read(settings: Settings) -> tuple[Config, Layout]:
    sizes = settings.section("cfg")
    d_model = sizes.positive_int("emb_dim")
    d_head = sizes.quotient("emb_dim", "n_heads")
    config = Config(
        n_layers=sizes.positive_int("n_layers"),
        n_heads=sizes.positive_int("n_heads"),
        n_kv_heads=sizes.positive_int("n_heads"),
        d_model=d_model,
        d_head=d_head,
        d_value=d_head,
        d_mlp=4 * d_model,
        vocab_size=sizes.positive_int("vocab_size"),
        n_ctx=sizes.positive_int("context_length"),
        start_id=None,
        tied=sizes.boolean("tie_weights", False),
    )
    return config, namings.layout(namings.BOOK, config)
