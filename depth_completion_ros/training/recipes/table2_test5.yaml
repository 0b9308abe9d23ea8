# Transfer learning on KITTI's semi-dense truth, without auxiliary learning.
extends: siunet_paper_transfer
start: runs/siunet_no_contours/weights.safetensors
