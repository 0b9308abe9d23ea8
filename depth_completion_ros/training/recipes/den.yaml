# The shipped `den` model, before den_large: the paper's network, started as an interpolator so that it learns on a CPU.
format_version: 1
network:
  kind: den
  widths: [16, 24, 32, 48, 64]
  shared: [4, 8, 8, 16, 16]
  bins: 40
  nearest_m: 0.08
  farthest_m: 12.0
  discriminated: [0, 1, 2, 3, 4]
  relative: true
  interpolating: true
steps: 2600
batch: 6
crop: [64, 112]
learning_rate: 0.002
decay_share: 0.7
precision: bfloat16
validation_frames: 8
data: {kind: procedural, scenes: 1000, outdoor_share: 0.0, reuse: 8}
augmentation: {camera_faults_chance: 1.0, holes_chance: 0.1, no_colour_chance: 0.05}
loss: {side_share: 0.17, side_weight: 0.005, depth_weight: 0.02, relative_weight: 15}
