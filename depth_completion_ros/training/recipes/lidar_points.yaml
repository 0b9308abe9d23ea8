# The shipped `lidar_points` model, to which `lidar` hands a few scattered points.
format_version: 1
network: {kind: points}
steps: 22000
batch: 6
crop: [256, 768]
learning_rate: 0.0025
decay_share: 0.75
compile: true
checkpoint_every: 1000
validation_frames: 24
data: {kind: procedural, outdoor_share: 0.55, reuse: 16}
augmentation: {spacing_px: [10, 20]}
loss: {too_far_weight: 0.4}
