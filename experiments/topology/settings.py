"""What our scripts and those with the usual tools share. They were chosen on seeds from 100 up."""

import numpy as np

PIXEL_STEPS, PIXEL_RATE = 40, 0.05

#: The lengths that the longest loops should have. All others should vanish.
LOOPS = np.array([0.3, 0.3])
CLOUD_STEPS, CLOUD_RATE, MOMENTUM, WALL = 300, 0.05, 0.8, 1.0

#: So many components are real. Another counts if its bar is longer than this.
CELLS, SPURIOUS = 5, 0.05
CLEANING_STEPS, CLEANING_RATE = 150, 0.25

#: A pixel darker than this is ink. Bars that never die end here, and so many are kept.
INK, END, BARS = 5, 13.0, 3
ROWS, COLUMNS = np.indices((8, 8))
#: The value of ink at each pixel, and of paper: a sweep from the top left.
FIXED = np.array([ROWS + 0.37 * COLUMNS, np.full((8, 8), 12)], np.float32)
#: The kernel is Gaussian in each dimension's heat embedding, sampled above the diagonal.
SIGMA, LENGTHSCALE, NOISE = 0.3, 0.5, 0.1
NODES = (np.column_stack(np.triu_indices(16, 1)) - 1).astype(np.float32)
DIGIT_STEPS, DIGIT_RATE, BATCH = 150, 0.1, 128


def batches(count):
    rng = np.random.default_rng(0)
    return [rng.choice(count, BATCH, replace=False) for _ in range(DIGIT_STEPS)]
