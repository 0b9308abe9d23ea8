# The shipped `lidar_scan` model, which `lidar` runs on clouds.
format_version: 1
network: {kind: scan, widths: [16, 16, 32]}
steps: 60000
batch: 16
crop: [16, 64]
learning_rate: 0.003
warm_up_steps: 50
decay_share: 0.9
checkpoint_every: 4000
validation_frames: 256
data: {kind: procedural, outdoor_share: 0.58, off_road_share: 0.4, scenes: 5000, reuse: 6}
loss: {too_far_weight: 0.0}
