from experiments.topology import digits


def main(*inputs):
    return digits.run(*inputs).answer
