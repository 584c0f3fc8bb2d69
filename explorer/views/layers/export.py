from headscope.explorer.compute.frame import Frame


def script(frame: Frame, result: object) -> list[str]:
    return ["lens = logit_lens(trace, position)"]
