"""Play environments that follow Gymnasium's interface as one batch. Nothing here imports Gymnasium.

A `Batch` steps them: `Copies` one after another, `Native` through a vector environment, and `Workers`
several in each process. `VectorGames` turns what a batch gives into Playloop's steps.
"""
