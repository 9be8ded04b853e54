"""GUDHI's critical pixels, and PyTorch for the kernel and the gradient."""

import numpy as np
import torch

from experiments.benchmarks.scripts.usual.pixels import critical_pixels
from experiments.topology import settings as s


def diagrams(maps, images):
    """For each dimension, [images, bars, 2]. Padding has no length, so the kernel ignores it."""
    values = torch.where(images > s.INK, maps[0] + (16 - images) / 16, maps[1]).clamp(max=s.END)
    flat = torch.cat([values.flatten(1), torch.full((len(images), 1), s.END)], 1)
    pixels = np.zeros((2, len(images), s.BARS, 2), int)
    for i, image in enumerate(values.detach().numpy()):
        components, loops, [first] = critical_pixels(image)
        for k, pairs in enumerate([np.vstack([components, [first, image.size]]), loops]):
            order = np.argsort(-np.diff(np.r_[image.ravel(), s.END][pairs])[:, 0])[: s.BARS]
            pixels[k, i, : len(order)] = pairs[order]
    return [flat[torch.arange(len(images))[:, None, None], torch.tensor(each)] for each in pixels]


def gram(logs, bars):
    total = 0
    for (variance, lengthscale), ends in zip(logs.exp(), bars, strict=True):
        near, mirrored = (
            torch.exp(-((each[:, :, None] - torch.tensor(s.NODES)) ** 2).sum(-1) / (4 * s.SIGMA))
            for each in (ends, ends.flip(-1))
        )
        heat = (near - mirrored).sum(1) / (4 * np.pi * s.SIGMA)
        inner = heat @ heat.T
        squares = inner.diagonal()[:, None] + inner.diagonal() - 2 * inner
        total = total + variance * torch.exp(-squares / (2 * lengthscale**2))
    return total


def main(train, test):
    (images, labels), maps = map(torch.tensor, train), torch.tensor(s.FIXED, requires_grad=True)
    targets = torch.eye(10)[labels] - 0.1
    logs = torch.log(torch.tensor([[1, s.LENGTHSCALE]] * 2)).requires_grad_()
    optimizer = torch.optim.Adam([maps, logs], s.DIGIT_RATE)
    for rows in s.batches(len(labels)):
        inverse = torch.linalg.inv(
            gram(logs, diagrams(maps, images[rows])) + s.NOISE * torch.eye(len(rows))
        )
        optimizer.zero_grad()
        ((inverse @ targets[rows] / inverse.diagonal()[:, None]) ** 2).mean().backward()
        optimizer.step()
    with torch.no_grad():
        n, whole = (
            len(labels),
            gram(logs, diagrams(maps, torch.cat([images, torch.tensor(test[0])]))),
        )
        scores = whole[n:, :n] @ torch.linalg.solve(whole[:n, :n] + s.NOISE * torch.eye(n), targets)
    return np.mean(scores.argmax(1).numpy() == test[1])
