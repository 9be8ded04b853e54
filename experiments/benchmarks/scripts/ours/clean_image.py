from experiments.topology import cleaning


def main(*inputs):
    return cleaning.run(*inputs).answer
