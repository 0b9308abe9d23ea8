# The plain U-Net of Figure 6: the same layers and training, with every pixel taken as valid.
extends: siunet_paper
network: {sparse: false}
