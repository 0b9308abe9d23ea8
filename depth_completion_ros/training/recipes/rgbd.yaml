# The network of `rgbd` in an hour on a CPU: this stage, rgbd_large, then rgbd_final. The shipped weights are rgbd_gpu's.
format_version: 1
network: {kind: guided}
steps: 10000
batch: 4
crop: [192, 256]
learning_rate: 0.002
decay_share: 0.0
precision: bfloat16
compile: true
checkpoint_every: 1000
validation_frames: 8
data: {kind: procedural, scenes: 1500, outdoor_share: 0.05, reuse: 14}
loss: {too_far_weight: 0.1}
augmentation: {camera_faults_chance: 1.0, holes_chance: 0.3, no_colour_chance: 0.05}
