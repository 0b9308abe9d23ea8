# The shipped `rgbd` model's last stage: larger crops, which hold holes as large as a real camera's.
extends: rgbd
start: runs/rgbd/weights.safetensors
seed: 2
steps: 3400
batch: 2
crop: [288, 384]
learning_rate: 0.0006
decay_share: 0.9
checkpoint_every: 500
validation_frames: 8
