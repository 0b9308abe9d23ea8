# Conventional training on KITTI's semi-dense truth.
extends: siunet_paper_transfer
start: kaiming
layers: all
