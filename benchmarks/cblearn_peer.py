"""Fits a file of triplets with cblearn, replaces it with the points, and prints the CPU seconds."""

import json
import sys
import time

import numpy as np
from cblearn import embedding

path, loss, options = sys.argv[1:]
triplets, model = np.load(path), getattr(embedding, loss.upper())(**json.loads(options))
started = time.process_time()
points = model.fit_transform(triplets)
print(time.process_time() - started)
np.save(path, points)
