"""Distances between sets, as small frozen pytrees that hold their hyperparameters."""

from jaxsets.distances.clouds import *
from jaxsets.distances.diagrams import *
from jaxsets.distances.induced import MMD, Induced
from jaxsets.pairwise import Distance
