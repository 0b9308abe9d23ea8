# Auxiliary learning with the RMSE: the start for test 6 of Table 2.
extends: siunet_paper
loss: {norm: l2}
