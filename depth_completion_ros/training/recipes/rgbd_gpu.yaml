# The shipped `rgbd` model, on whole images of the size at which it works. This wants a GPU.
extends: rgbd
steps: 17100
batch: 10
crop: [384, 512]
learning_rate: 0.002
decay_share: 0.4
compile: false
cuda_graph: true
checkpoint_every: 1000
validation_frames: 4
data: {scenes: 8000, outdoor_share: 0.15, reuse: 40}
augmentation: {holes_chance: 0.45}
