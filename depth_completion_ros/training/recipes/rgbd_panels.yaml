# The third stage of the shipped `rgbd`: a hole that ends on a nearer object need not stand on it.
extends: rgbd_surfaces
start: runs/rgbd_surfaces/weights.safetensors
seed: 5
steps: 2800
learning_rate: 0.0004
augmentation: {panels_chance: 0.4}
