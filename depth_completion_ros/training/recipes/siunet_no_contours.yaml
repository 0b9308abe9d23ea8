# SYNTHIA without the contour task: the start for tests 2 and 5 of Table 2.
extends: siunet_paper
loss: {contour_weight: 0.0}
