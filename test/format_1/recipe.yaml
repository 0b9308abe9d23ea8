format_version: 1
network: {kind: anchored, widths: [4, 8, 8], encoder: [0, 1, 1], decoder: [1, 1, 0]}
steps: 4
batch: 2
crop: [64, 64]
learning_rate: 0.0016
warm_up_steps: 2
decay_share: 0.95
checkpoint_every: 4
validation_frames: 2
data: {kind: procedural, scenes: 4, outdoor_share: 0.78, reuse: 3, workers: 0}
augmentation: {dropout_chance: 0.25, dropout_max: 0.975, dropout_spread: logarithmic}
loss: {squared_weight: 1.5, too_far_weight: 0.25}
