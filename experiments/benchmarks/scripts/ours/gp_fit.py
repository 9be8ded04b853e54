import jaxsets as js


def main(clouds, y):
    model = js.gp.fit(js.kernels.RBF(js.distances.MMD()), clouds[:200], y[:200])
    return model.kernel.distance.lengthscale
