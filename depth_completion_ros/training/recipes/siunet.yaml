# The shipped `siunet` model: the published network, on procedural scenes.
format_version: 1
network: {kind: siunet, widths: [8, 16, 32, 48, 64], relative: true}
start: interpolator
steps: 6000
batch: 4
crop: [128, 160]
learning_rate: 0.0006
decay_share: 0.8
data: {kind: procedural, outdoor_share: 0.8, reuse: 3}
augmentation: {dropout_chance: 0.3, dropout_max: 0.975, dropout_spread: logarithmic}
