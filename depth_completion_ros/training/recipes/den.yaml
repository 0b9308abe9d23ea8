# The shipped `den` model's first stage: the published network, on procedural scenes.
format_version: 1
network: {kind: den}
steps: 2000
batch: 4
crop: [96, 128]
learning_rate: 0.002
decay_share: 0.7
data: {kind: procedural, outdoor_share: 0.0, reuse: 3}
augmentation: {holes_chance: 0.9, no_colour_chance: 0.05}
loss: {side_share: 0.25}
