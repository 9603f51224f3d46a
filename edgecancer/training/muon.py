"""Muon (Jordan et al. 2024): momentum whose update to each weight matrix is made orthogonal."""

from typing import Any

import keras
import tensorflow as tf

# The published coefficients of a quintic that drives every singular value towards 1.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
MOMENTUM = 0.9


def orthogonalise(matrix: Any) -> Any:
    """The matrix with its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return tf.transpose(orthogonalise(tf.transpose(matrix)))
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix /= tf.norm(matrix) + 1e-7
    for _ in range(5):
        gram = tf.matmul(matrix, matrix, transpose_b=True)
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix


class Muon(keras.optimizers.AdamW):
    """Muon for the normalised convolutions, AdamW for the rest.

    Keras's own Muon takes only two-dimensional weights, and so no convolution.
    """

    def __init__(self, matrices: list[Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._matrices = {self._var_key(matrix) for matrix in matrices}

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if self._var_key(variable) not in self._matrices:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, MOMENTUM * momentum + gradient)
        update = tf.reshape(gradient + MOMENTUM * momentum, (-1, variable.shape[-1]))
        # Scaled to the size of an Adam step, so that one learning rate serves both.
        size = 0.2 * max(update.shape) ** 0.5
        step = tf.reshape(orthogonalise(update), variable.shape) * size
        self.assign_sub(variable, learning_rate * step)
