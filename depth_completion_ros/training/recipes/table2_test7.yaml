# Auxiliary and transfer learning, with the MAE: the paper's final model.
extends: siunet_paper_transfer
