# Auxiliary and transfer learning, with the RMSE.
extends: siunet_paper_transfer
start: runs/siunet_l2/weights.safetensors
loss: {norm: l2}
