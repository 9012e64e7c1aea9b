"""The compiled loops behind `training` and `posterior`, which validate their arguments.

Read `loop` first. It passes each batch through `dense` and `sparse` layers, and through `sweeps`
and `runs` if the network has one input, or `affine` if it has a few. Those are written with
`matrices` and `vectors`.
"""
