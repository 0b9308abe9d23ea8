# The network of `rgbd_holes`, which classifies the holes for every depth camera's model. This wants a GPU.
format_version: 1
network: {kind: holes}
steps: 23000
batch: 24
crop: [192, 256]
learning_rate: 0.002
decay_share: 0.7
cuda_graph: true
checkpoint_every: 2000
validation_frames: 32
data: {kind: procedural, scenes: 8000, outdoor_share: 0.1, reuse: 60}
augmentation: {no_colour_chance: 0.1}
