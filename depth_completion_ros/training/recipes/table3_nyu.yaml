# Transfer learning on NYU v2, from 500 points.
extends: siunet_paper_transfer
crop: [224, 304]
data: {kind: nyu}
augmentation: {sparsify: points, points: 500, dropout_chance: 0.0, intensity_drop_off: 0.0}
