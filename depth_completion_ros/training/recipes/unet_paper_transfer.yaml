# The plain U-Net's transfer learning on KITTI.
extends: siunet_paper_transfer
network: {sparse: false}
start: runs/unet_paper/weights.safetensors
