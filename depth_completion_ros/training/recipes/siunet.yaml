# The shipped `siunet` model: the published network, on procedural scenes.
format_version: 1
network: {kind: siunet, widths: [16, 24, 32, 48, 64], relative: true}
start: interpolator
steps: 9000
batch: 4
crop: [128, 160]
learning_rate: 0.001
decay_share: 0.8
data: {kind: procedural, scenes: 2000, outdoor_share: 0.8, reuse: 3}
augmentation: {dropout_chance: 0.3, dropout_max: 0.975, dropout_spread: logarithmic}
