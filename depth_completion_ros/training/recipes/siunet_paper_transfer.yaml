# The second half of the paper's recipe: transfer learning on KITTI, after siunet_paper.
extends: siunet_paper
start: runs/siunet_paper/weights.safetensors
layers: last_three
epochs: 10
crop: [352, 1216]
data: {kind: kitti}
loss: {contour_weight: 0.0}
