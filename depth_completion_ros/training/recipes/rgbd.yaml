# The shipped `rgbd` model, before rgbd_large.
format_version: 1
network: {kind: anchored, widths: [16, 32, 48, 64, 80], encoder: [0, 1, 2, 2, 6], decoder: [1, 2, 2, 2, 0], colour: true}
steps: 14000
batch: 4
crop: [160, 224]
learning_rate: 0.0016
decay_share: 0.9
checkpoint_every: 1000
data: {kind: procedural, outdoor_share: 0.08, reuse: 5}
loss: {too_far_weight: 0.25}
augmentation: {holes_chance: 0.92, no_colour_chance: 0.07}
