"""A second way to one head's direct effect, by the output projection itself."""

from headscope.models.core.frozen_norm import frozen_norm


def head_output(trace, layer, head, position):
    """What one head adds to the residual stream, as the unembedding reads it."""
    transformer = trace.model.transformer
    context = trace.layers[layer].read(lambda page: page.context[0], position, position + 1)
    contexts = context.new_zeros(2, *context.shape)  # with only this head, and with no head
    contexts[0, head] = context[head]
    with_head, bias = transformer.project_out(layer, contexts)
    output = (with_head - bias)[0]
    if output_norm := transformer.parameters.blocks[layer].output_norm:
        attention_output = trace.attention_output(layer, position, position + 1)[0]
        output = frozen_norm(transformer.config, output_norm, output, attention_output)
    final_norm = transformer.parameters.final_norm
    return frozen_norm(transformer.config, final_norm, output, trace.final_resid(position)[0])
