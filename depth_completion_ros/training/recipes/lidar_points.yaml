# The shipped `lidar_points` model, to which `lidar` hands a few scattered points.
format_version: 1
network: {kind: points}
steps: 30000
batch: 6
crop: [256, 768]
learning_rate: 0.002
decay_share: 0.8
compile: true
checkpoint_every: 1000
validation_frames: 24
data: {kind: procedural, outdoor_share: 0.55, scenes: 8000, reuse: 32}
augmentation: {spacing_px: [10, 20]}
loss: {too_far_weight: 0.4}
