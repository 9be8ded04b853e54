from experiments.topology import loops


def main(*inputs):
    return loops.run(*inputs).answer
