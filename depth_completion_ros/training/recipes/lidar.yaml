# The shipped `lidar` model.
format_version: 1
network: {kind: anchored, widths: [16, 32, 48, 64, 64], encoder: [0, 1, 2, 2, 4], decoder: [1, 2, 2, 2, 0]}
steps: 28000
batch: 4
crop: [160, 224]
learning_rate: 0.0016
decay_share: 0.95
checkpoint_every: 1000
data: {kind: procedural, outdoor_share: 0.78, reuse: 3}
augmentation: {dropout_chance: 0.25, dropout_max: 0.975, dropout_spread: logarithmic}
loss: {squared_weight: 1.5, too_far_weight: 0.25}
