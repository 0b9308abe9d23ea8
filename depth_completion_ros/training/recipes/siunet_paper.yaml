# SIUNet's auxiliary learning on SYNTHIA, as published. Add: --set data.path=FOLDER
format_version: 1
network: {kind: siunet}
start: kaiming
epochs: 20
batch: 4
crop: [352, 608]
optimiser: adam
learning_rate: 0.001
warm_up_steps: 0
decay_share: 0.0
checkpoint_every: 5000
data: {kind: synthia, workers: 4}
# The paper names these augmentations, and gives no sizes but the drop-out's.
augmentation:
  sparsify: either
  dropout_chance: 1.0
  dropout_max: 0.99
  depth_noise: 0.002
  uniform_noise_m: 0.01
  intensity_drop_off: 0.4
loss: {norm: l1, depth_weight: 1.0, contour_weight: 1.0}
