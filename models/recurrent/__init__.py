"""Recurrent cells that read the previous action, composed from a kind and an encoding (Schlegel et al. 2023).

Axes: N steps of any games, O features, A numbers of the action, H units, G blocks of a kind (1, 3 or 4).
The maths is written in `keras.ops`, so that it also runs on symbolic tensors.
"""
