# DEN without the losses that disentangle content from texture.
extends: den_paper
loss: {side_weight: 0.0}
