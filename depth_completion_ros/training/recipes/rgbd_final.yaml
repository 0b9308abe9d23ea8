# The third stage on a CPU, at a low rate.
extends: rgbd_large
start: runs/rgbd_large/weights.safetensors
seed: 3
steps: 4000
learning_rate: 0.0006
