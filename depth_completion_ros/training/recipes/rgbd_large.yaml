# The second stage on a CPU: larger crops, which hold more of a hole's surroundings.
extends: rgbd
start: runs/rgbd/weights.safetensors
seed: 2
steps: 11000
batch: 3
crop: [256, 320]
learning_rate: 0.0016
decay_share: 0.95
checkpoint_every: 500
validation_frames: 4
