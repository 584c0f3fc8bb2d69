from headscope.explorer.compute.frame import Frame


def script(frame: Frame, result: object) -> list[str]:
    return []  # the head's own numbers, which every script has, are all that it draws from
