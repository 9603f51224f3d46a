"""Steps and descriptors that run outside a graph, the same in training and on the device.

Each takes (height, width, 3) uint8 RGB. A step returns the same, and a descriptor a float32 vector.
Model files name them, so what each computes is part of the model format.
"""

from edgecancer.features import enhancement, glpp, handcrafted, macenko

STEPS = {
    "macenko": macenko.normalise,
    "constancy": enhancement.colour_constancy,
    "average": enhancement.average,
    "clahe": enhancement.clahe,
}
DESCRIPTORS = {"glpp": glpp.describe, "handcrafted": handcrafted.describe}
