# /// script
# requires-python = "==3.14.*"
# dependencies = ["keras", "tensorflow", "jax", "scipy", "numpy<2.6"]  # TensorFlow 2.22 needs <2.6
# ///
"""The Keras side of ebdnn_training.py, which runs it in an environment of its own."""

import json
import pickle
import sys
import time
from pathlib import Path

import keras


def time_fit(settings, step, batch_size, weights, biases, x, y, order):
    """Return the CPU seconds without compilation, and the trained output weights.

    Every epoch takes the rows in the first epoch's order, which spares Keras the shuffling.
    """
    layers = [keras.layers.Dense(len(bias), activation="relu") for bias in biases[:-1]]
    model = keras.Sequential([keras.Input(x.shape[1:]), *layers, keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(step), "mse", **settings)
    x, y = x[order[0]], y[order[0]]
    model.fit(x, y, batch_size, shuffle=False, verbose=0)  # compiles
    model.set_weights([array for layer in zip(weights, biases, strict=True) for array in layer])
    start_time = time.process_time()
    model.fit(x, y, batch_size, epochs=len(order), shuffle=False, verbose=0)
    return time.process_time() - start_time, model.get_weights()[-2].tolist()


if __name__ == "__main__":
    input_path, output_path = map(Path, sys.argv[1:])
    *shared, tasks = pickle.loads(input_path.read_bytes())
    fits = [time_fit(*shared, *task) for task in tasks]
    output_path.write_text(json.dumps({"version": keras.__version__, "fits": fits}))
